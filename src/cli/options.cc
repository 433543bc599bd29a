#include "cli/options.h"

#include <cmath>

#include "model/input_error.h"
#include "scan/stamp.h"
#include "text/phrases.h"

namespace gpudoctor {
namespace {

[[noreturn]] void should_be(std::string_view what, const std::string& value, const std::string& hint = "") {
  throw InputError(format("\"{}\" should be {}.{}", value, what, hint));
}

bool is_on(const std::string& value) {
  if (has(std::array{"true", "1", "yes", "on"}, lower(value))) return true;
  if (has(std::array{"false", "0", "no", "off"}, lower(value))) return false;
  should_be("true or false", value);
}

template <NamedEnum E>
E one_of(const Strings& names, const std::string& value) {
  if (!has(names, value)) should_be(listing(names, "or"), value, did_you_mean(value, names));
  return *enum_named<E>(value);
}

void set_timeout(Settings& settings, const std::string& value) {
  constexpr double shortest = 0.1;
  constexpr double longest = 86400;
  const double seconds = parse_decimal(value).value_or(0);
  if (seconds < shortest || seconds > longest) should_be("a number of seconds from 0.1 to 86400", value);
  settings.timeout = std::chrono::milliseconds(std::llround(seconds * 1000));
}

void set_expected_gpus(Settings& settings, const std::string& value) {
  constexpr int most = 256;
  const auto count = parse_integer(value).value_or(-1);
  if (count < 0 || count > most) should_be("a number of GPUs from 0 to 256", value);
  settings.expected.gpus = static_cast<int>(count);
}

void set_compute_capability(Settings& settings, const std::string& value) {
  const std::string version = contains(value, ".") ? value : value + ".0";
  // 80 is a slip for 8.0, and would fail every GPU.
  if (!is_version(version) || split(version, '.').size() != 2 || !parse_integer(split(version, '.')[0]) ||
      compare_versions(version, "30") >= 0) {
    should_be("a compute capability such as 8.0", value);
  }
  settings.expected.compute_capability = version;
}

void set_since(Settings& settings, const std::string& value) {
  if (!parse_since(value, 0)) should_be("a period such as 90m, 2h or 7d, or a time such as 2025-02-11 03:00", value);
  settings.since = value;
}

const std::string& path(const std::string& value) {
  if (value.empty()) should_be("a path", value);
  return value;
}

using S = Settings&;
using V = const std::string&;

constexpr std::array options = {
    Option{"format", "", Arity::one, "FORMAT", "text or json",
           [](S settings, V value) { settings.format = one_of<Format>(all_names<Format>(), value); }},
    Option{"json", "", Arity::flag, "", "Short for --format json",
           [](S settings, V value) { settings.format = is_on(value) ? Format::json : Format::text; }},
    Option{"verbose", "-v", Arity::flag, "", "Also show what passed, and all the evidence",
           [](S settings, V value) { settings.verbose = is_on(value); }},
    Option{"timeout", "", Arity::one, "SECONDS", "Deadline for the whole command (default 4; 60 on a terminal)",
           set_timeout},
    Option{"fail-on", "", Arity::one, "LEVEL", "What makes the exit status 1: fault (default) or warning",
           [](S settings, V value) {
             settings.fail_on = one_of<Severity>({"fault", "warning"}, value);
           }},
    Option{"expect-gpus", "", Arity::one, "N", "The node must have this many GPUs", set_expected_gpus},
    Option{"min-compute-capability", "", Arity::one, "X.Y", "Every GPU must have at least this",
           set_compute_capability},
    Option{"expect-idle", "", Arity::flag, "", "No compute process may hold a GPU, as before a job",
           [](S settings, V value) { settings.expected.idle = is_on(value); }},
    Option{"silence", "", Arity::repeated, "ID[@DEVICE]", "Leave out a cause, everywhere or on one device",
           [](S settings, V value) { settings.policy.push_back(parse_silence(value)); }},
    Option{"severity", "", Arity::repeated, "ID[@DEVICE]=LEVEL", "Make a cause info, warning or fault",
           [](S settings, V value) { settings.policy.push_back(parse_severity(value)); }},
    Option{"root", "", Arity::one, "DIR", "Read sys/, proc/, dev/ and etc/ under DIR",
           [](S settings, V value) { settings.root = path(value); }},
    Option{"from", "", Arity::many, "FILE", "Read a saved snapshot in place of this node (- is standard input)",
           [](S settings, V value) { settings.from.push_back(path(value)); }},
    Option{"since", "", Arity::one, "WHEN", "Leave out what was logged before: 90m, 2h, 7d or 2025-02-11 03:00",
           set_since},
    Option{"signatures", "", Arity::repeated, "FILE", "Also look for the log messages that this TOML file describes",
           [](S settings, V value) { settings.signatures.push_back(path(value)); }},
    Option{"output", "-o", Arity::one, "FILE", "Write to FILE in place of standard output",
           [](S settings, V value) { settings.output = path(value); }},
};

}  // namespace

std::span<const Option> all_options() { return options; }

const Option* find_option(std::string_view name) {
  const auto* found = std::ranges::find_if(options, [&](const Option& option) { return option.name == name; });
  return found == options.end() ? nullptr : found;
}

Strings option_names() {
  Strings names;
  for (const Option& option : options) names.emplace_back(option.name);
  return names;
}

}  // namespace gpudoctor
