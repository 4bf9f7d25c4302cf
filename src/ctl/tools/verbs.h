#pragma once

#include "ctl/verb.h"

/* The verbs of this folder, each as "&verb_NAME,". */
#define TOOL_VERBS
