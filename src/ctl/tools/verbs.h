#pragma once

#include "ctl/verb.h"

extern const Verb verb_doctor, verb_dump, verb_sample, verb_top, verb_verify;

/* The verbs of this folder, each as "&verb_NAME,". */
#define TOOL_VERBS &verb_top, &verb_sample, &verb_doctor, &verb_verify, &verb_dump,
