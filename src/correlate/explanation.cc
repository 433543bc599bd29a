#include "correlate/explanation.h"

#include "knowledge/precedence.h"

namespace gpudoctor {
namespace {

/// Logs leave out the function: "0000:5d:00".
std::string_view slot_of(std::string_view pci) { return pci.substr(0, pci.find('.')); }

bool explains(const Observation& cause, const Observation& effect, Reach reach) {
  // A mere warning is no account of a fault.
  if (cause.severity == Severity::warning && effect.severity == Severity::fault && effect.cause->role == Role::cause) {
    return false;
  }
  return reach == Reach::host || same_device(cause.where, effect.where);
}

}  // namespace

bool same_device(const Place& a, const Place& b) {
  if (a.host != b.host) return false;
  if (!a.pci.empty() && !b.pci.empty()) return slot_of(a.pci) == slot_of(b.pci);
  if (!a.uuid.empty() && !b.uuid.empty()) return a.uuid == b.uuid;
  if (a.gpu && b.gpu) return a.gpu == b.gpu;
  return !a.device.empty() && a.device == b.device;
}

std::vector<const Observation*> explain_each(const std::vector<Observation>& observations) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const Observation*>> by_host_and_id;
  for (const Observation& observation : observations) {
    if (observation.severity == Severity::info) continue;
    by_host_and_id[{observation.where.host, observation.cause->id}].push_back(&observation);
  }
  std::vector<const Observation*> explanations(observations.size());
  const auto explanation = [&](const Observation* of) -> const Observation*& {
    return explanations[of - observations.data()];
  };
  const auto follows_from = [&](const Observation* link, const Observation* origin) {
    while (link != nullptr && link != origin) link = explanation(link);
    return link == origin;
  };
  for (const Observation& effect : observations) {
    if (effect.severity == Severity::info) continue;
    for (const Precedence& rule : precedence_rules()) {
      if (rule.effect != effect.cause->id || explanation(&effect) != nullptr) continue;
      const auto candidates = by_host_and_id.find({effect.where.host, rule.cause});
      if (candidates == by_host_and_id.end()) continue;
      const auto found = std::ranges::find_if(candidates->second, [&](const Observation* cause) {
        return explains(*cause, effect, rule.reach) && !follows_from(cause, &effect);
      });
      if (found != candidates->second.end()) explanation(&effect) = *found;
    }
  }
  return explanations;
}

}  // namespace gpudoctor
