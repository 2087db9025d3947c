#include "base/json.h"

#include "base/alloc.h"

#ifdef HAVE_JANSSON

json_t *json_of_text(const char *text)
{
    json_t *string = json_string(text);

    if (string)
        return string;
    char *ascii = xstrdup(text);
    for (char *byte = ascii; *byte; byte++)
        *byte = (char)((unsigned char)*byte < 0x80 ? *byte : '?');
    string = json_string(ascii);
    free(ascii);
    return string;
}

bool json_is_built_in(void)
{
    return true;
}

#else

bool json_is_built_in(void)
{
    return false;
}

#endif
