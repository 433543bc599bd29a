#pragma once

#include <span>

#include "model/named_enum.h"

namespace gpudoctor {

NAMED_ENUM(Reach, device, host)

/// From knowledge/precedence.toml: `effect` is a consequence when `cause` is found within `reach` of it.
struct Precedence {
  std::string_view cause;
  std::string_view effect;
  Reach reach;
};

std::span<const Precedence> precedence_rules();

}  // namespace gpudoctor
