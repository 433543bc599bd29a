#pragma once

#include "model/system.h"
#include "sys/shared_library.h"

namespace gpudoctor {

/// Which file the loader picked for one of the driver's libraries, and its release.
Library describe_library(const SharedLibrary& library);

}  // namespace gpudoctor
