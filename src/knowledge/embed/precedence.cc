#include "knowledge/precedence.h"

#include "knowledge/embed/embed.h"

namespace gpudoctor::embed {

void embed_precedence(const Folders& folders, const CauseIds& ids) {
  const auto id_of = [&](const TomlValue& value) {
    if (!ids.contains(value.text())) {
      value.fail(format("names no cause: {}.{}", value.text(), did_you_mean(value.text(), {ids.begin(), ids.end()})));
    }
    return literal(value.text());
  };
  const TomlValue file = read_toml(folders.knowledge + "/precedence.toml");
  file.allow_only({"rule"});
  std::string rows;
  for (const TomlValue& rule : file.at("rule").items()) {
    rule.allow_only({"causes", "explain", "within"});
    for (const TomlValue& cause : rule.at("causes").items()) {
      for (const TomlValue& effect : rule.at("explain").items()) {
        rows +=
            format("{{{}, {}, Reach::{}}},\n", id_of(cause), id_of(effect), name_of(rule.at("within").choice<Reach>()));
      }
    }
  }
  write_source(folders, "precedence.cc", "knowledge/precedence.h",
               format("static constexpr Precedence all[] = {{\n{}}};\n"
                      "std::span<const Precedence> precedence_rules() {{ return all; }}\n",
                      rows));
}

}  // namespace gpudoctor::embed
