#pragma once

#include "model/rdma.h"
#include "sys/root.h"

namespace gpudoctor {

/// Works out from the files what the libibverbs in `verbs` would load, and fills in its providers.
/// `folders` are the loader's.
void read_providers(const Root& root, const Strings& folders, Verbs& verbs);

}  // namespace gpudoctor
