#include "cli/configure.h"
#include "cli/output.h"
#include "model/input_error.h"

int main(int argc, char** argv) {
  using namespace gpudoctor;
  try {
    const Arguments arguments = parse_arguments({argv + std::min(argc, 1), argv + argc});
    return arguments.command != nullptr ? arguments.command->run(configure(arguments)) : exit_status::no_fault;
  } catch (const InputError& error) {
    complain(error.what());
    return exit_status::bad_input;
  } catch (const std::exception& error) {
    // Such as a limit on processes. It says nothing of the node's health, so the status must not be 0 or 1.
    complain(format("could not finish: {}.", error.what()));
    return exit_status::unknown;
  }
}
