#include "probe/probes.h"
#include "text/format.h"

namespace gpudoctor {
namespace {

constexpr int nvidia_vendor = 0x10de;

std::string file_of(std::string_view address, std::string_view name) {
  return format("/sys/bus/pci/devices/{}/{}", address, name);
}

Reading<int> small_number(const Root& root, const std::string& path, int base = 10) {
  return root.number(path, base).map([](std::int64_t value) { return static_cast<int>(value); });
}

/// The device, if it is of a kind that matters. These files are the kernel's cache, and touch no hardware.
std::optional<PciDevice> identify(const Root& root, const std::string& address) {
  // The chipset bridges of old nForce boards share the NVSwitch's class, and have lower ids.
  constexpr int first_switch_id = 0x1ac0;
  const int kind = small_number(root, file_of(address, "class"), 16).value_or(0) >> 8;
  const bool display = kind == 0x0300 || kind == 0x0302;
  const bool network = kind >> 8 == 0x02 || kind == 0x0c06;
  if (!display && !network && kind != 0x0680) return std::nullopt;
  PciDevice device{.address = address,
                   .vendor_id = small_number(root, file_of(address, "vendor"), 16).value_or(0),
                   .device_id = small_number(root, file_of(address, "device"), 16).value_or(0)};
  if (network) {
    device.kind = PciKind::adapter;
    if (kind != 0x0207 && kind != 0x0c06 && !root.exists(file_of(address, "infiniband"))) return std::nullopt;
  } else {
    device.kind = display ? PciKind::gpu : PciKind::nvswitch;
    if (device.vendor_id != nvidia_vendor || (!display && device.device_id < first_switch_id)) return std::nullopt;
  }
  device.virtual_function = root.exists(file_of(address, "physfn"));
  device.driver = root.link_target(file_of(address, "driver")).map([](const std::string& target) {
    return std::string(base_name(target));
  });
  device.numa_node = small_number(root, file_of(address, "numa_node"));
  device.suspended = root.value(file_of(address, "power/runtime_status")).is("suspended");
  if (device.kind == PciKind::gpu) {
    device.registers_mapped = root.value(file_of(address, "resource")).map([](const std::string& resources) {
      return parse_integer(resources.substr(0, resources.find(' ')), 16) != 0;
    });
  }
  return device;
}

/// From "16.0 GT/s PCIe" or "8 GT/s".
Reading<int> generation_in(const Reading<std::string>& speed) {
  constexpr std::array rates = {2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  if (!speed.known()) return speed.missing();
  const auto* found = std::ranges::find(rates, parse_decimal(speed->substr(0, speed->find(' '))).value_or(0));
  if (found == rates.end()) return Gap::unsupported;
  return static_cast<int>(found - rates.begin()) + 1;
}

/// A virtual or dead device gives 0, 63 or 255.
Reading<int> width_in(const Reading<int>& lanes) {
  constexpr int widest = 32;
  return lanes.is(0) || lanes.above(widest) ? Gap::unsupported : lanes;
}

PciLink read_link(const Root& root, std::string_view address) {
  return {.generation = generation_in(root.value(file_of(address, "current_link_speed"))),
          .max_generation = generation_in(root.value(file_of(address, "max_link_speed"))),
          .width = width_in(small_number(root, file_of(address, "current_link_width"))),
          .max_width = width_in(small_number(root, file_of(address, "max_link_width")))};
}

Reading<AerCounts> read_errors(const Root& root, std::string_view address) {
  const auto counter = [](const Reading<std::string>& text, const char* name) {
    const auto value = parse_integer(rest_of_line(text.or_empty(), name).value_or(""));
    return static_cast<Count>(std::max<std::int64_t>(value.value_or(0), 0));
  };
  const auto corrected = root.read(file_of(address, "aer_dev_correctable"));
  if (!corrected.known()) return corrected.missing();
  const auto nonfatal = root.read(file_of(address, "aer_dev_nonfatal"));
  const Count lost = counter(nonfatal, "TOTAL_ERR_NONFATAL");
  return AerCounts{.corrected = counter(corrected, "TOTAL_ERR_COR"),
                   .nonfatal = lost - std::min(lost, counter(nonfatal, "UnsupReq")),
                   .fatal = counter(root.read(file_of(address, "aer_dev_fatal")), "TOTAL_ERR_FATAL")};
}

std::vector<PciBridge> list_upstream(const Root& root, const std::string& address) {
  const auto path = root.link_target("/sys/bus/pci/devices/" + address);
  std::vector<PciBridge> bridges;
  for (const std::string_view part : words(path.or_empty(), "/")) {
    if (part == address || std::ranges::count(part, ':') != 2 || !contains(part, ".")) continue;
    bridges.insert(bridges.begin(), {std::string(part)});
  }
  return bridges;
}

/// The whole header, as a virtual function has all ones in its vendor field alone.
Reading<bool> answers(const Root& root, std::string_view address) {
  constexpr std::size_t public_header = 64;
  return root.read(file_of(address, "config"), public_header).map([](const std::string& header) {
    return header.empty() || header.find_first_not_of('\xff') != std::string::npos;
  });
}

}  // namespace

void read_pci(const Plan& plan, Lane& lane) {
  const Root& root = plan.root;
  PciBus& bus = lane.node().pci;
  lane.about_to("/sys/bus/pci/devices");
  const auto addresses = root.list("/sys/bus/pci/devices");
  for (const std::string& address : addresses.or_empty()) {
    if (auto device = identify(root, address)) bus.devices.push_back(std::move(*device));
  }
  bus.listed = addresses.map([](const Strings&) { return true; });
  for (PciDevice& device : bus.devices) {
    device.upstream = list_upstream(root, device.address);
    // Reading the hardware would wake a suspended laptop GPU.
    if (device.suspended || device.virtual_function) continue;
    if (plan.depth != Depth::diagnosis && device.kind != PciKind::gpu) continue;
    lane.about_to(file_of(device.address, "config"));
    device.answers = answers(root, device.address);
    if (plan.depth != Depth::diagnosis) continue;
    device.link = read_link(root, device.address);
    device.errors = read_errors(root, device.address);
    for (PciBridge& port : device.upstream) {
      port.link = read_link(root, port.address);
      port.errors = read_errors(root, port.address);
    }
  }
}

}  // namespace gpudoctor
