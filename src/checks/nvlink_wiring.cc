#include "checks/nvlink_wiring.h"

#include "knowledge/product.h"
#include "model/queries.h"

namespace gpudoctor {
namespace {

constexpr int full_board = 8;

/// A GPU among its peers.
struct Company {
  int up = 0;
  /// GPUs of this model, itself included.
  int size = 1;
  int linked_peers = 0;
  int best_peer = 0;
  bool switched = false;
  bool any_mig = false;
  /// A virtual machine with part of a board, whose links to the rest are off.
  bool slice = false;
  /// Other GPUs exist, in a state that we cannot see.
  bool hidden_peers = false;
};

Company company_of(const Snapshot& node, const Gpu& gpu) {
  Company company{.up = links_up(gpu), .switched = has_nvswitch(node)};
  for (const Gpu* peer : link_peers(node, gpu)) {
    ++company.size;
    company.linked_peers += links_up(*peer) > 0 ? 1 : 0;
    company.best_peer = std::max(company.best_peer, links_up(*peer));
  }
  company.any_mig = std::ranges::any_of(node.gpus, [](const Gpu& other) { return other.mig_enabled.is(true); });
  const bool guest = node.host.virtual_machine.is(true) || gpu.virtualization.is(Virtualization::passthrough);
  company.slice = guest && std::ssize(node.gpus) < full_board;
  company.hidden_peers = !gpus_unknown_to_nvml(node).empty();
  return company;
}

int wired_on_board(const Product& product, const Company& company) {
  if (company.up == 0 && company.best_peer == 0) {
    return company.size > 1 && !company.slice && !company.any_mig ? product.links : 0;
  }
  const bool part_of_a_mesh = !company.switched && (company.slice || company.hidden_peers);
  const bool product_applies = product.links_verified && !company.any_mig && !part_of_a_mesh;
  return product_applies ? product.links : company.best_peer;
}

/// Systems with fewer than eight wire these in many ways, and not all GPUs alike.
int wired_where_optional(const Product& product, const Company& company) {
  if (company.size >= full_board) return wired_on_board(product, company);
  const bool fully_wired = company.best_peer == product.links && !company.slice;
  return fully_wired || (company.up == 0 && company.linked_peers > 2) ? company.best_peer : 0;
}

/// A card may lack any of its bridges, but each bridge carries all its links.
int wired_by_bridges(const Product& product, const Company& company) {
  if (company.up == 0) return 0;
  if (!product.links_verified) return company.best_peer;
  const int bridges = (company.up + product.links_per_bridge - 1) / product.links_per_bridge;
  return std::min(bridges * product.links_per_bridge, product.links);
}

/// Bridges join pairs, so a GPU with no link is amiss only beside a switch or an odd number of linked peers.
int wired_like_peers(const Company& company) {
  const bool left_out = company.switched || (company.linked_peers > 1 && company.linked_peers % 2 == 1);
  return company.up > 0 || left_out ? company.best_peer : 0;
}

}  // namespace

int links_up(const Gpu& gpu) {
  return static_cast<int>(std::ranges::count_if(gpu.links.or_empty(),
                                                [](const NvLink& link) { return link.state != LinkState::inactive; }));
}

bool links_were_read(const Gpu& gpu) { return gpu.links.known() || gpu.links.unsupported(); }

std::vector<const Gpu*> link_peers(const Snapshot& node, const Gpu& gpu) {
  std::vector<const Gpu*> peers;
  for (const Gpu& other : node.gpus) {
    const bool alike = other.device_id == gpu.device_id && other.name == gpu.name;
    if (&other != &gpu && alike && links_were_read(other) && !other.mig_enabled.is(true)) peers.push_back(&other);
  }
  return peers;
}

bool has_nvswitch(const Snapshot& node) {
  const auto reaches_switch = [](const Gpu& gpu) {
    return std::ranges::count(gpu.links.or_empty(), LinkPeer::nvswitch, &NvLink::peer) > 0 ||
           gpu.fabric.or_empty().state != FabricState::none;
  };
  return !pci_devices(node, PciKind::nvswitch).empty() || std::ranges::any_of(node.gpus, reaches_switch);
}

int wired_links(const Snapshot& node, const Gpu& gpu) {
  if (is_vgpu(gpu)) return 0;
  const Company company = company_of(node, gpu);
  const Product* product = product_of(gpu);
  const Wiring wiring = product != nullptr ? product->wiring : Wiring::none;
  if (wiring == Wiring::bridge) return wired_by_bridges(*product, company);
  // In a mesh, a GPU with no link takes links of every neighbour with it, and is the one to blame.
  const bool beside_a_dark_gpu = company.up > 0 && company.linked_peers < company.size - 1;
  if (!company.switched && beside_a_dark_gpu && product != nullptr) return 0;
  if (product == nullptr) return wired_like_peers(company);
  if (wiring == Wiring::board) return wired_on_board(*product, company);
  return wiring == Wiring::optional_board ? wired_where_optional(*product, company) : 0;
}

}  // namespace gpudoctor
