#include "ir/passes/passes.h"
bool remap(struct kernel *kernel)
{
    return !kernel;
}
