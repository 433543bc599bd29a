#include "knowledge/codes.h"

namespace gpudoctor {
namespace {

template <class Fits>
const Code* first_of_kind(CodeKind kind, Fits fits) {
  const auto codes = all_codes();
  const auto found = std::ranges::find_if(codes, [&](const Code& code) { return code.kind == kind && fits(code); });
  return found == codes.end() ? nullptr : &*found;
}

}  // namespace

const Code* find_code(CodeKind kind, std::int64_t number) {
  return first_of_kind(kind, [&](const Code& code) { return code.number == number; });
}

const Code* find_code(CodeKind kind, std::string_view name) {
  if (name.empty()) return nullptr;
  const std::string wanted = lower(name);
  const auto is_wanted = [&](std::string_view text) { return text.size() == wanted.size() && lower(text) == wanted; };
  return first_of_kind(
      kind, [&](const Code& code) { return is_wanted(code.name) || is_wanted(code.alias) || is_wanted(code.message); });
}

const Code* find_completion_by_syndrome(std::int64_t syndrome) {
  return first_of_kind(CodeKind::completion, [&](const Code& code) { return code.syndrome == syndrome; });
}

std::string_view kind_label(CodeKind kind) {
  constexpr std::array labels = {"Xid", "SXid", "completion status", "CUDA error", "NVML error"};
  static_assert(labels.size() == enum_names<CodeKind>.size());
  return labels.at(static_cast<std::size_t>(kind));
}

std::string code_label(CodeKind kind, std::int64_t number) { return format("{} {}", kind_label(kind), number); }

Facts facts_of(const Code& code) {
  return {{"code", code_label(code.kind, code.number)}, {"detail", std::string(code.meaning)}};
}

}  // namespace gpudoctor
