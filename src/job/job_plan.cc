#include "job/job_plan.h"

#include "sys/environment.h"

namespace gpudoctor {

bool is_one_of_many_tasks() {
  return std::ranges::any_of(
      std::array{"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"},
      [](const char* name) { return parse_integer(environment_variable(name).value_or("")).value_or(0) > 1; });
}

}  // namespace gpudoctor
