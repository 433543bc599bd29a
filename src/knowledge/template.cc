#include "knowledge/template.h"

namespace gpudoctor {
namespace {

std::optional<std::string_view> fill_slot(std::string_view slot, const Facts& facts, bool plural) {
  if (const auto bar = slot.find('|'); bar != std::string_view::npos) {
    return plural ? slot.substr(bar + 1) : slot.substr(0, bar);
  }
  const auto equals = slot.find('=');
  if (const auto fact = facts.find(slot.substr(0, equals)); fact != facts.end()) return fact->second;
  if (equals == std::string_view::npos) return std::nullopt;
  return slot.substr(equals + 1);
}

}  // namespace

std::optional<std::string> fill_template(std::string_view text, const Facts& facts, bool plural) {
  std::string result;
  for (auto open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    result += text.substr(0, open);
    text.remove_prefix(open + 1);
    if (text.starts_with('{')) {
      result += '{';
      text.remove_prefix(1);
      continue;
    }
    const auto close = text.find('}');
    const auto value = fill_slot(text.substr(0, close), facts, plural);
    if (!value || close == std::string_view::npos) return std::nullopt;
    result += *value;
    text.remove_prefix(close + 1);
  }
  return result.append(text);
}

}  // namespace gpudoctor
