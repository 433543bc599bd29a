#pragma once

// What the generated table of signatures refers to.

#include "knowledge/causes.h"
#include "scan/anchor.h"
#include "scan/signature.h"
