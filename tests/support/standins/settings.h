/* STANDIN_* variables say what the stand-ins report. On a Slurm node, STANDIN_*_NODE comes first. */
#include <stdio.h>
#include <stdlib.h>

static const char *setting(const char *name, const char *usual) {
    char own[200];
    snprintf(own, sizeof own, "%s_%s", name, getenv("SLURMD_NODENAME") ?: "");
    return getenv(own) ?: getenv(name) ?: usual;
}

#define NAME setting("STANDIN_NAME", "Stand-in A100")
#define MAJOR (atoi(setting("STANDIN_CAPABILITY", "80")) / 10)
#define MINOR (atoi(setting("STANDIN_CAPABILITY", "80")) % 10)
#define COUNT atoi(setting("STANDIN_COUNT", "2"))
#define HAS_MIG atoi(setting("STANDIN_MIG", "0"))
