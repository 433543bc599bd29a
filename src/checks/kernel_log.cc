#include "checks/kernel_log.h"

#include "checks/checks.h"
#include "correlate/explanation.h"
#include "scan/observe.h"
#include "scan/stream.h"

namespace gpudoctor {
namespace {

constexpr double hour = 3600;
/// Until then a logged fault stands by itself; after that it is a warning, and after a day a note.
constexpr double fresh_for = hour;
constexpr double recent_for = 24 * hour;

double uptime_of(const Snapshot& node) {
  const auto& records = node.kernel_log.records;
  return std::max(static_cast<double>(node.host.uptime_s.value_or(0)),
                  records.empty() ? 0 : static_cast<double>(records.back().uptime_s));
}

std::string ago(double seconds) {
  const auto count = [&](double unit, const char* name) {
    return count_of(static_cast<int>(seconds / unit), name) + " ago";
  };
  if (seconds < 120) return count(1, "second");
  if (seconds < 2 * hour) return count(60, "minute");
  return seconds < 48 * hour ? count(hour, "hour") : count(24 * hour, "day");
}

/// The GPU or adapter at this address or below this port.
const PciDevice* device_behind(const Snapshot& node, const std::string& address) {
  if (const PciDevice* device = pci_device_at(node, address)) return device;
  const PciDevice* found = nullptr;
  for (const PciDevice& device : node.pci.devices) {
    if (std::ranges::count(device.upstream, address, &PciBridge::address) == 0) continue;
    if (found == nullptr || device.kind == PciKind::gpu) found = &device;
  }
  return found;
}

bool answers(const Snapshot& node, const Place& place) {
  const Gpu* gpu = gpu_at(node, place.pci);
  return gpu != nullptr && !is_lost(*gpu) && std::ranges::count(node.stalls, gpu->index, &Stall::gpu) == 0;
}

/// Faults that keep the driver from loading are over once it runs.
bool is_mended(const Snapshot& node, const Observation& logged) {
  return logged.cause->id.starts_with("driver.") && logged.cause->id != "driver.peermem_load_failed"
             ? nvml_answered(node)
             : logged.cause->id == "driver.peermem_load_failed" && module_loaded(node, "nvidia_peermem");
}

/// A live finding that shows the same cause, or else one that follows from it.
const Observation* witness(const Snapshot& node, const Observation& logged, const std::vector<Observation>& all) {
  const Observation* follower = nullptr;
  for (const Observation& live : all) {
    if (live.logged || live.severity == Severity::info) continue;
    const bool same_place = same_device(logged.where, live.where);
    if (live.cause->id == logged.cause->id && (same_place || logged.where.pci.empty() || live.where.pci.empty())) {
      return &live;
    }
    if ((same_place || !answers(node, logged.where)) && accounts_for(logged, live)) follower = &live;
  }
  return follower;
}

Severity unconfirmed_severity(const Snapshot& node, const Observation& logged, double age) {
  if (logged.cause->scope == Scope::process || age > recent_for || is_mended(node, logged)) return Severity::info;
  // The live checks read these states themselves, and have found that they no longer hold.
  constexpr std::array states = {"gpu.fell_off_bus", "gpu.init_failed", "gpu.reset_required",
                                 "gpu.memory.remap_pending"};
  const bool has_passed =
      (has(states, logged.cause->id) && answers(node, logged.where)) || logged.cause->id == "rdma.port_down";
  // Without nvidia-peermem, jobs run on dma-buf or through host memory.
  const bool stops_jobs = logged.cause->id != "driver.peermem_load_failed";
  return age > fresh_for || has_passed || !stops_jobs ? std::min(logged.severity, Severity::warning) : logged.severity;
}

}  // namespace

void check_kernel_log(const Snapshot& node, Findings& findings) {
  const KernelLog& log = node.kernel_log;
  if (!log.source.known()) {
    findings.not_checked(log.source.lacks(Gap::no_permission) ? "needs root: sudo gpudoctor kernel"
                         : in_container(node)                 ? "a container has no kernel log: run this on the host"
                                                              : "the kernel log cannot be read here");
    return;
  }
  findings.summary(format("{} in {}", count_of(log.length, "record"), *log.source));
  if (log.records.empty()) return;
  static const SignatureSet signatures;
  LiveScan scan(signatures, *log.source);
  for (const KernelRecord& record : log.records) {
    scan.feed(format("[{}.0] {}\n", std::max<std::int64_t>(record.uptime_s, 0), replace_all(record.text, "\n", " ")));
  }
  std::array logs = {scan.finish()};
  for (Observation& seen : observe(logs).observations) {
    // Disks and other devices log PCIe errors too.
    const PciDevice* device = device_behind(node, seen.where.pci);
    if (seen.cause->id.starts_with("pcie.") && device == nullptr && !node.pci.devices.empty()) continue;
    if (seen.cause == &cause::driver_kernel_taint || seen.logged->clock == LogClock::none) continue;
    Observation& added = device != nullptr ? findings.add(*seen.cause, *device) : findings.add(*seen.cause);
    if (device == nullptr) std::tie(added.where.pci, added.noun) = {seen.where.pci, seen.noun};
    added.severity = seen.severity;
    added.facts = std::move(seen.facts);
    added.count = seen.count;
    added.logged = seen.logged;
    added.logged->time = ago(uptime_of(node) - seen.logged->last_seconds);
    added.seen(*log.source, format("{}: {}", ago(uptime_of(node) - seen.logged->seconds), seen.evidence.front().text));
  }
}

void weigh_kernel_log(const Snapshot& node, std::optional<std::int64_t> since, std::vector<Observation>& observations) {
  const auto age_of = [&](const Observation& logged) { return uptime_of(node) - logged.logged->last_seconds; };
  std::erase_if(observations, [&](const Observation& observation) {
    return observation.logged && since && static_cast<double>(node.taken_at - *since) < age_of(observation);
  });
  for (Observation& logged : observations) {
    if (!logged.logged) continue;
    const Observation* live = logged.cause->scope == Scope::node ? witness(node, logged, observations) : nullptr;
    if (live == nullptr) {
      logged.severity = unconfirmed_severity(node, logged, age_of(logged));
      logged.logged->is_past = logged.severity < logged.cause->severity;
    } else if (live->cause->id == logged.cause->id) {
      // It becomes more evidence for the live finding.
      std::tie(logged.cause, logged.severity, logged.facts, logged.noun) =
          std::tie(live->cause, live->severity, live->facts, live->noun);
      logged.where = live->where;
    }
  }
}

}  // namespace gpudoctor
