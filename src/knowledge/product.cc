#include "knowledge/product.h"

#include "model/queries.h"

namespace gpudoctor {

const Product* find_product(int device_id) {
  const auto all = products();
  const auto found = std::ranges::find(all, device_id, &Product::device_id);
  return found == all.end() ? nullptr : &*found;
}

const Product* product_of(const Gpu& gpu) {
  return gpu.device_id.known() && !is_vgpu(gpu) ? find_product(*gpu.device_id) : nullptr;
}

}  // namespace gpudoctor
