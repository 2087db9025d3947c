#include "stack/symbols.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { NAME_LENGTH_MAX = 200, SCOPES_MAX = 64 };

struct symbol_file {
    const char *path;
    Dwfl_Module *module; /* in the first process that had the file */
    Dwarf_Addr start;    /* of that module */
    void *locations;     /* a tsearch() tree, by offset */
};

/* The functions that contain an address, outermost first. */
struct scopes {
    Dwarf_Die items[SCOPES_MAX];
    int count;
};

typedef char *(*demangle_f)(const char *symbol, char *buffer, size_t *length,
                            int *status);

static char *cxx_demangle(const char *symbol)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    demangle_f demangle = library ? __extension__(demangle_f)
                                        dlsym(library, "__cxa_demangle")
                                  : NULL;
    int status = 0;

    return demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
}

/* Return SYMBOL as the source spells it, without its version or the suffix of a
 * compiler's copy.  The caller frees the result. */
static char *symbol_demangle(const char *symbol)
{
    char *plain = xstrndup(symbol, strcspn(symbol, "@."));
    const char *separator = strstr(plain, "_MOD_");
    char *name = text_starts_with(plain, "_Z") ? cxx_demangle(plain) : NULL;

    if (separator && separator > plain + 2 && text_starts_with(plain, "__"))
        name = xasprintf("%.*s::%s", (int)(separator - plain - 2), plain + 2,
                         separator + strlen("_MOD_"));
    const char *whole = name ? name : plain;
    char *result = xasprintf("%.*s%s", NAME_LENGTH_MAX, whole,
                             strlen(whole) > NAME_LENGTH_MAX ? "..." : "");
    free(name);
    free(plain);
    return result;
}

static const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return DW(dwarf_formstring)(
        DW(dwarf_attr_integrate)(die, name, &attribute));
}

static Dwarf_Word die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    DW(dwarf_formudata)(DW(dwarf_attr)(die, name, &attribute), &number);
    return number;
}

/* The linkage name includes a C++ class or a Fortran module.  The caller frees
 * the result. */
static char *die_name(Dwarf_Die *die)
{
    const char *linkage = die_string(die, DW_AT_linkage_name);
    const char *name = die_string(die, DW_AT_name);

    if (linkage &&
        (text_starts_with(linkage, "_Z") || strstr(linkage, "_MOD_")))
        return symbol_demangle(linkage);
    return xstrndup(name ? name : "??", NAME_LENGTH_MAX);
}

/* Add the functions below PARENT that contain ADDRESS.  dwarf_getscopes() would
 * miss those in a Fortran module and those nested in another function, such as
 * the body of an OpenMP region. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool scopes_search(struct scopes *scopes, Dwarf_Die *parent,
                          Dwarf_Addr address, int depth)
{
    __typeof__(&dwarf_siblingof) next = DW(dwarf_siblingof);
    __typeof__(&dwarf_tag) tag_of = DW(dwarf_tag);
    Dwarf_Die die;

    for (int rc = DW(dwarf_child)(parent, &die); rc == 0 && depth < SCOPES_MAX;
         rc = next(&die, &die)) {
        int tag = tag_of(&die);
        bool is_function =
            tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

        if (!is_function && tag != DW_TAG_lexical_block &&
            tag != DW_TAG_module && tag != DW_TAG_namespace)
            continue;
        bool matches = is_function && DW(dwarf_haspc)(&die, address) > 0;
        if (matches)
            scopes->items[scopes->count++] = die;
        if (scopes_search(scopes, &die, address, depth + 1) || matches)
            return true;
    }
    return false;
}

/* Clang writes no index of the units' addresses, so they are searched too. */
static Dwarf_Die *module_find_unit(Dwfl_Module *module, Dwarf_Addr address,
                                   Dwarf_Addr *bias)
{
    Dwarf_Die *unit = DW(dwfl_module_addrdie)(module, address, bias);

    if (unit && DW(dwarf_haspc)(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = DW(dwfl_module_nextcu)(module, unit, bias));) {
        if (DW(dwarf_haspc)(unit, address - *bias) > 0)
            break;
    }
    return unit;
}

static void location_add_line(struct code_location *location,
                              const char *function, const char *file, int line)
{
    char *text = xasprintf("%s at %s:%d", function ? function : "??",
                           file ? basename(file) : "??", line);

    strv_append(&location->lines, text);
    free(text);
}

static void location_read_dwarf(struct code_location *location,
                                Dwfl_Module *module, Dwarf_Addr address)
{
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = module_find_unit(module, address, &bias);
    Dwarf_Line *row = unit ? DW(dwarf_getsrc_die)(unit, address - bias) : NULL;
    struct scopes scopes = {0};
    Dwarf_Files *files = NULL;
    int line = 0;

    if (!row)
        return;
    const char *file = DW(dwarf_linesrc)(row, NULL, NULL);
    DW(dwarf_lineno)(row, &line);
    DW(dwarf_getsrcfiles)(unit, &files, NULL);
    if (!scopes_search(&scopes, unit, address - bias, 0))
        location_add_line(location, location->function, file, line);
    for (int i = scopes.count; i-- > 0;) {
        Dwarf_Die *die = &scopes.items[i];
        char *name = die_name(die);

        location_add_line(location, name, file, line);
        file = DW(dwarf_filesrc)(files, die_number(die, DW_AT_call_file), NULL,
                                 NULL);
        line = (int)die_number(die, DW_AT_call_line);
        free(name);
    }
}

static void location_read_symbol(struct code_location *location,
                                 Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = DW(dwfl_module_addrinfo)(module, address, &offset,
                                                &symbol, NULL, NULL, NULL);

    if (name && offset < symbol.st_size)
        location->function = symbol_demangle(name);
}

static struct symbol_file *symbols_find_file(struct symbols *symbols,
                                             struct symbol_file wanted)
{
    for (size_t i = 0; i < symbols->file_count; i++) {
        if (strcmp(symbols->files[i].path, wanted.path) == 0)
            return &symbols->files[i];
    }
    symbols->files =
        xrealloc(symbols->files, symbols->file_count + 1, sizeof(wanted));
    symbols->files[symbols->file_count] = wanted;
    return &symbols->files[symbols->file_count++];
}

static int location_compare(const void *a, const void *b)
{
    uint64_t left = ((const struct code_location *)a)->offset;
    uint64_t right = ((const struct code_location *)b)->offset;

    return (left > right) - (left < right);
}

const struct code_location *symbols_locate(struct symbols *symbols, Dwfl *dwfl,
                                           const char *program,
                                           uint64_t address)
{
    static const struct code_location nowhere = {.module = "no file"};
    struct symbol_file own = {.module = DW(dwfl_addrmodule)(dwfl, address)};
    Dwarf_Addr bias = 0;

    if (!own.module)
        return &nowhere;
    own.path = DW(dwfl_module_info)(own.module, NULL, &own.start, NULL, NULL,
                                    NULL, NULL, NULL);
    if (text_starts_with(own.path, "[vdso"))
        own.path = "[vdso]";
    struct symbol_file *file = symbols_find_file(symbols, own);
    address = address - own.start + file->start;
    if (!DW(dwfl_module_getelf)(file->module, &bias))
        bias = file->start;
    const struct code_location key = {.module = basename(file->path),
                                      .offset = address - bias,
                                      .is_in_program =
                                          strcmp(file->path, program) == 0};
    struct code_location **node =
        xcheck(tsearch(&key, &file->locations, location_compare));
    if (*node != &key)
        return *node;
    *node = xcalloc(1, sizeof(key));
    **node = key;
    location_read_symbol(*node, file->module, address);
    if (symbols->reads_dwarf && !module_is_runtime(key.module))
        location_read_dwarf(*node, file->module, address);
    return *node;
}
