#include "cli/command.h"
#include "cli/output.h"
#include "model/input_error.h"
#include "model/json.h"
#include "text/phrases.h"

namespace gpudoctor {

int run_schema(const Settings& settings) {
  const auto document =
      settings.operands.empty() ? Document::report : enum_named<Document>(join(settings.operands, " "));
  if (!document) throw InputError(format("schema takes one of {}.", listing(all_names<Document>(), "or")));
  deliver(settings, json_schema(*document));
  return exit_status::no_fault;
}

}  // namespace gpudoctor
