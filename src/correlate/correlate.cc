#include "correlate/correlate.h"

#include <tuple>

#include "correlate/compose.h"
#include "correlate/explanation.h"

namespace gpudoctor {
namespace {

/// Observations that become one finding.
struct Group {
  std::vector<const Observation*> members;
  Role role;
  std::string_view caused_by;
};

Role role_of(const Observation& observation, bool explained) {
  if (observation.severity == Severity::info) return Role::harmless;
  return explained ? Role::consequence : Role::cause;
}

/// Lower comes first.
auto rank(const Group& group) {
  const Observation& first = *group.members.front();
  return std::tuple(group.role, -static_cast<int>(first.severity), first.cause->role, first.cause->scope,
                    !first.cause->blinds, first.cause->order);
}

}  // namespace

std::vector<Finding> correlate(const std::vector<Observation>& observations) {
  const auto explanations = explain_each(observations);
  std::vector<Group> groups;
  std::map<std::tuple<int, Severity, std::string_view, std::string_view, Facts>, std::size_t> group_numbers;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    const Observation& observation = observations[i];
    const std::string_view caused_by = explanations[i] != nullptr ? explanations[i]->cause->id : "";
    const auto [entry, is_new] = group_numbers.try_emplace(
        {observation.cause->order, observation.severity, observation.noun, caused_by, observation.facts},
        groups.size());
    if (is_new) groups.push_back({{}, role_of(observation, !caused_by.empty()), caused_by});
    groups[entry->second].members.push_back(&observation);
  }
  std::ranges::stable_sort(groups, [](const Group& a, const Group& b) { return rank(a) < rank(b); });

  std::vector<Finding> findings;
  for (const Group& group : groups) {
    Finding& finding = findings.emplace_back(compose_finding(group.members));
    finding.role = group.role;
    finding.caused_by = group.caused_by;
  }
  return findings;
}

}  // namespace gpudoctor
