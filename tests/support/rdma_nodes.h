#pragma once

// Healthy RDMA hardware and software, to add to the machines of nodes.h.

#include "support/nodes.h"

namespace gpudoctor::test {

struct AdapterModel {
  const char* model;
  const char* board_id;
  LinkLayer link_layer;
  double rate_gbps;
  const char* driver = "mlx5_core";
};

inline constexpr AdapterModel ndr{"MT4129", "MT_0000000838", LinkLayer::infiniband, 400};
inline constexpr AdapterModel roce_400{"MT4129", "MT_0000000838", LinkLayer::ethernet, 400};
inline constexpr AdapterModel ethernet_100{"MT4125", "MT_0000000359", LinkLayer::ethernet, 100};

/// An active port, named mlx5_N in turn. The first one also installs libibverbs, with mlx5 and rxe.
RdmaDevice& add_adapter(Snapshot& node, const AdapterModel& model, const std::string& address);
/// Two devices, the functions 0 and 1 of the card at `bus`.
void add_dual_port_card(Snapshot& node, const AdapterModel& model, int bus);
/// hgx(), with an adapter beside each GPU, below a switch that the two share.
Snapshot railed(const AdapterModel& model = ndr);

RdmaPort& port_of(Snapshot& node, int device);
void unplug(Snapshot& node, int device);
/// Changes a reading that is known.
template <class T, class Change>
void edit(Reading<T>& reading, Change change) {
  T value = *reading;
  change(value);
  reading = std::move(value);
}

}  // namespace gpudoctor::test
