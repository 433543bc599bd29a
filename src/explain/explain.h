#pragma once

#include "correlate/policy.h"
#include "scan/paths.h"

namespace gpudoctor {

/// Names the root cause in scanned logs. It is a pure function of its arguments.
Report explain(Scan scan, const Policy& policy = {}, const std::optional<Since>& since = {});

}  // namespace gpudoctor
