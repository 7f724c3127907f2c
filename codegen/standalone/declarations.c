/* The first part of a standalone file, which also serves as its header. */
#include "codegen/standalone/launcher.h"
#include "support/digest.h"

static const char failure[] =
    "// What the first thread to fail reports. Each {} in the message stands for the next of the values.\n"
    "struct krn_failure {\n"
    "    const char *message;\n"
    "    int64_t thread[3], values[16];\n"
    "};\n";

static const char opencl_failure[] = "// All of OpenCL's own errors are negative.\nenum { KRN_KERNEL_FAILED = 1 };\n";

/* The guard holds a hash of the text, so two different types of one name do not compile, and are never confused. */
void declarations_write_type(struct text *out, const char *name, const char *definition)
{
    struct digest digest = {0};
    digest_add_text(&digest, definition);
    const char *guard = arena_format(out->arena, "KRN_HAS_%s_%08x", name, (unsigned)digest.low);
    text_format(out, "#ifndef %s\n#define %s\n%s#endif\n\n", guard, guard, definition);
}

void declarations_write(const struct unit *unit, const char *includes, const char *own, struct text *out)
{
    const char *prototypes = text_string(&unit->prototypes);
    text_format(out,
                "// To use this file as a header, define KRN_DECLARATIONS_ONLY and include it.\n\n"
                "#ifndef KRN_DECLARES_%s\n#define KRN_DECLARES_%s\n\n%s\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
                unit->prefix, unit->prefix, includes);
    if (strstr(prototypes, "struct krn_failure"))
        declarations_write_type(out, "failure",
                                unit->is_cuda ? failure : arena_format(unit->arena, "%s\n%s", opencl_failure, failure));
    for (const char *at = text_string(&unit->structs.definitions); *at; at = strstr(at, "\n\n") + 2) {
        const char *name = text_after(at, "struct ");
        declarations_write_type(out, arena_string(unit->arena, name, strcspn(name, " ")),
                                arena_string(unit->arena, at, (size_t)(strstr(at, "\n\n") + 1 - at)));
    }
    text_format(out, "%s%s#ifdef __cplusplus\n}\n#endif\n\n#endif\n\n#ifndef KRN_DECLARATIONS_ONLY\n\n", own,
                prototypes);
}

void declarations_end_file(struct text *out)
{
    text_add(out, "\n#endif\n");
}
