#pragma once

#include "model/report.h"
#include "report/page.h"

namespace gpudoctor {

/// Writes the findings in their order. Without `verbose`, consequences and notes are brief.
void write_findings(Page& page, const std::vector<Finding>& findings, bool verbose);
void write_advice(Page& page, const Finding& finding);

}  // namespace gpudoctor
