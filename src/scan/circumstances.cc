#include "scan/circumstances.h"

#include "scan/pattern.h"

namespace gpudoctor {
namespace {

/// Signatures cannot look for progress on every line, as its words are everywhere.
bool shows_progress(std::string_view line) {
  static const Pattern progress(
      R"((?i)\b(?:step|iter|iteration|epoch)\b[\W_]+\d+.*loss|\bloss\W+\d.*\b(?:step|epoch)\b)");
  return progress.found_in(line);
}

}  // namespace

Circumstances::Circumstances(std::span<const ScannedLog> logs, bool several_hosts) {
  std::set<std::string_view> nccl_versions;
  for (std::size_t log = 0; log < logs.size(); ++log) {
    for (const Event& event : logs[log].events) {
      for (const std::string_view name : words(event.signature->clues, "\n")) {
        Given& given = by_log_[{log, name}];
        given.lines = {std::min(given.lines.first, event.first.line), std::max(given.lines.last, event.last.line)};
        given.events.push_back(&event);
        anywhere_.insert(name);
        if (name == clue::nccl_version) nccl_versions.insert(event.captured("version"));
      }
    }
    const auto& ending = logs[log].ending;
    if (ending && extent(log, clue::uncaught).last == 0 && shows_progress(ending->text)) {
      by_log_[{log, clue::progress}].lines.last = ending->line.value_or(0);
    }
  }
  if (several_hosts) anywhere_.insert(clue::multi_node);
  if (nccl_versions.size() > 1) anywhere_.insert(clue::nccl_versions_differ);
}

std::span<const Event* const> Circumstances::with_clue(std::size_t log, std::string_view name) const {
  const auto found = by_log_.find({log, name});
  return found == by_log_.end() ? std::span<const Event* const>() : found->second.events;
}

Circumstances::Extent Circumstances::extent(std::size_t log, std::string_view name) const {
  const auto found = by_log_.find({log, name});
  return found == by_log_.end() ? Extent{} : found->second.lines;
}

bool Circumstances::meets_needs(const Signature& signature) const {
  return std::ranges::all_of(words(signature.needs, "\n"), [&](std::string_view need) {
    return need.starts_with('!') ? !anywhere_.contains(need.substr(1)) : anywhere_.contains(need);
  });
}

bool Circumstances::was_survived(std::size_t log, const Event& event) const {
  // The clue of progress is given by a line that has progress among this many lines before it.
  constexpr std::int64_t look_back = 20;
  const Extent failures = extent(log, clue::failure);
  const std::int64_t progress = extent(log, clue::progress).last - look_back;
  if (event.last.line < progress && failures.first > progress) return true;
  const bool carried_on = extent(log, clue::carried_on).last > event.last.line && extent(log, clue::uncaught).last == 0;
  return (carried_on || extent(log, clue::finished).last > 0) && failures.last < event.first.line;
}

bool Circumstances::is_during_boot(std::size_t log, const Event& event) const {
  constexpr double boot_seconds = 600;
  const Stamp& time = event.last.time;
  if (time.kind == Stamp::Kind::since_boot) return time.seconds < boot_seconds;
  return std::ranges::any_of(with_clue(log, clue::boot), [&](const Event* boot) {
    return boot->first.line < event.last.line &&
           (boot->first.time.kind != time.kind || time.seconds - boot->first.time.seconds < boot_seconds);
  });
}

bool Circumstances::stands(std::size_t log, const Event& event) const {
  const Signature& signature = *event.signature;
  for (const std::string_view name : words(signature.cleared_by, "\n")) {
    if (extent(log, name).last > event.last.line) return false;
  }
  for (const std::string_view name : words(signature.unless_preceded_by, "\n")) {
    if (extent(log, name).first < event.first.line) return false;
  }
  return !(signature.survivable && was_survived(log, event)) && !(signature.not_at_boot && is_during_boot(log, event));
}

}  // namespace gpudoctor
