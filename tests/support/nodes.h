#pragma once

// Healthy machines, as the probes would describe them. A test takes one and breaks it.

#include "model/snapshot.h"

namespace gpudoctor::test {

struct GpuModel {
  const char* name;
  int device_id;
  const char* compute_capability;
  int memory_gib;
  int pcie_generation;
  /// NVLinks that it has, wired or not.
  int links;
};

inline constexpr GpuModel v100{"Tesla V100-SXM2-32GB", 0x1db5, "7.0", 32, 3, 6};
inline constexpr GpuModel t4{"Tesla T4", 0x1eb8, "7.5", 15, 3, 0};
inline constexpr GpuModel a100{"NVIDIA A100-SXM4-80GB", 0x20b2, "8.0", 80, 4, 12};
inline constexpr GpuModel a100_pcie{"NVIDIA A100 80GB PCIe", 0x20b5, "8.0", 80, 4, 12};
inline constexpr GpuModel l40s{"NVIDIA L40S", 0x26b9, "8.9", 45, 4, 0};
inline constexpr GpuModel rtx_4090{"NVIDIA GeForce RTX 4090", 0x2684, "8.9", 24, 4, 0};
inline constexpr GpuModel h100{"NVIDIA H100 80GB HBM3", 0x2330, "9.0", 80, 5, 18};
inline constexpr GpuModel h100_pcie{"NVIDIA H100 PCIe", 0x2331, "9.0", 80, 5, 18};
inline constexpr GpuModel gh200{"NVIDIA GH200 480GB", 0x2342, "9.0", 96, 4, 18};
inline constexpr GpuModel b200{"NVIDIA B200", 0x2901, "10.0", 180, 5, 18};
inline constexpr GpuModel gb200{"NVIDIA GB200", 0x2941, "10.0", 186, 4, 18};
/// In no product table.
inline constexpr GpuModel future_gpu{"NVIDIA Graphics Device", 0x3fff, "13.0", 288, 6, 24};

inline constexpr const char* driver_release = "580.95.05";

/// A machine named node07 with no NVIDIA hardware or software.
Snapshot bare_host();
/// A server with GPUs that nothing joins.
Snapshot cards(const GpuModel& model, int count);
/// GPUs wired straight to one another, with every link up.
Snapshot mesh(const GpuModel& model, int count);
/// Eight GPUs on NVSwitches, with Fabric Manager running.
Snapshot hgx(const GpuModel& model = h100);

/// GPU N is at 0000:(N+1)0:00.0 in hexadecimal, and its UUID starts with GPU-a0N.
Gpu& add_gpu(Snapshot& node, const GpuModel& model);
/// A device with a Gen5 x16 link, below a root port of its own.
PciDevice& add_pci_device(Snapshot& node, PciKind kind, const std::string& address, int device_id,
                          const std::string& driver);
/// The PCI device of the GPU at this position in `node.gpus`.
PciDevice& pci_of(Snapshot& node, int gpu);
DeviceFile& file_of(Snapshot& node, std::string_view name);
void remove_device_file(Snapshot& node, std::string_view name);

/// Brings up the first `links` links of both.
void bridge(Gpu& a, Gpu& b, int links);
void set_link(Gpu& gpu, int link, LinkState state);
void set_all_links(Gpu& gpu, LinkState state);
/// Turns MIG on. Instance I of GPU N has the UUID MIG-bNI.
void enable_mig(Gpu& gpu, int instances);

/// The GPU falls off the bus.
void lose_gpu(Snapshot& node, int gpu);
/// Takes the GPU out of NVML's list, as a cgroup does, and renumbers the rest.
void hide_gpu(Snapshot& node, int gpu);
/// Leaves the GPUs on the bus, owned by `owner`, with the nvidia module not loaded.
void unload_driver(Snapshot& node, const Reading<std::string>& owner = Gap::absent);
/// nvmlInit returns `code`, so that no GPU is listed.
void fail_nvml(Snapshot& node, int code);
/// The view from a container, which cannot see the host's processes.
void enter_container(Snapshot& node);

}  // namespace gpudoctor::test
