#pragma once

// Ways to ask a Report what it found.
//
//   EXPECT_THAT(diagnose(node), Blames("nvlink.link_down", Severity::fault));
//   EXPECT_EQ(problems(report), "fault gpu.fell_off_bus GPU 4; then nvlink.link_down GPU 0,1");

#include <gmock/gmock.h>

#include "model/report.h"

namespace gpudoctor {

void PrintTo(const Report& report, std::ostream* out);

namespace test {

/// The first finding with this id, or null.
const Finding* finding_with(const Report& report, std::string_view id);
/// The first cause that is more than a note, or null.
const Finding* root_cause(const Report& report);
/// Each finding that is more than a note, in order: its severity or "then" for a consequence, its id, its devices.
std::string problems(const Report& report);
/// The title, meaning, advice and evidence of a finding, a line each.
std::string wording(const Finding& finding);

MATCHER(IsHealthy, "has nothing worse than a note") { return arg.verdict == Verdict::ok && problems(arg).empty(); }

MATCHER_P2(Blames, id, severity, "") {
  const Finding* cause = root_cause(arg);
  return cause != nullptr && cause->id == id && cause->severity == severity;
}

/// At any severity.
MATCHER_P(Mentions, id, "") { return finding_with(arg, id) != nullptr; }

/// Some finding's wording holds the text.
MATCHER_P(Says, text, "") {
  return std::ranges::any_of(arg.findings, [&](const Finding& finding) { return contains(wording(finding), text); });
}

}  // namespace test
}  // namespace gpudoctor
