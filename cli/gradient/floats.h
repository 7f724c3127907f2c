/* The real floats of an array, as one line in the order of its memory: a complex number has two, and a record those of
 * its fields. */
#ifndef KRN_CLI_GRADIENT_FLOATS_H
#define KRN_CLI_GRADIENT_FLOATS_H

#include "cli/values/ndarray.h"

/* One float of each element. */
struct leaf {
    size_t offset;
    krn_type type;
    char *path; /* such as ".speed[1]" or ".real" */
};

struct floats {
    const struct ndarray *array; /* for its layout alone */
    struct leaf *leaves;
    size_t leaf_count, count;
    krn_type coarsest; /* of the leaves' types */
};

struct floats floats_of(const struct ndarray *array);

/* Between the floats from `first` to before `end` in the array's bytes, and the same places of `numbers`. */
void floats_load(const struct floats *floats, const unsigned char *data, size_t first, size_t end, double *numbers);
void floats_store(const struct floats *floats, unsigned char *data, size_t first, size_t end, const double *numbers);

/* Such as "bodies[2, 3].speed[1]"; to be freed. */
char *floats_name(const struct floats *floats, const char *name, size_t index);

void floats_free(struct floats *floats);

/* The gap between 1 and the next float of the type. */
double float_epsilon(krn_type type);

/* The first may be 0, for none. */
krn_type float_coarser(krn_type one, krn_type other);

#endif
