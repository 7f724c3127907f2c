/* The hints whose advice is a flag of the command, or a call in C. Each has a name, by which a program that embeds krn
 * can give the same advice in its own terms. */
#ifndef KRN_SUPPORT_REMEDY_H
#define KRN_SUPPORT_REMEDY_H

extern const char remedy_checked[], remedy_constant[], remedy_float32[], remedy_without_float64[],
    remedy_random_states[], remedy_size[], remedy_shared[];

/* That of a hint for an unbound name, which quotes the name and so has no fixed text. */
#define REMEDY_BIND "bind"

/* NULL unless the hint is one of the arrays above. Its address decides, so no user's text can pass for one. */
const char *remedy_name(const char *hint);

#endif
