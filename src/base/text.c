#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/strv.h"

enum { RANGES_SHOWN_MAX = 16 };

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_to_int(const char *text, int min, int max, int *value)
{
    char *end = NULL;

    if (!text || !isdigit((unsigned char)text[text[0] == '-']))
        return -1;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || *end || number < min || number > max)
        return -1;
    *value = (int)number;
    return 0;
}

char *text_printable(const char *text)
{
    struct buf out = {0};

    for (; *text; text++) {
        if (*text == '\n')
            buf_printf(&out, "\\n");
        else if (*text == '\r')
            buf_printf(&out, "\\r");
        else if (iscntrl((unsigned char)*text))
            buf_printf(&out, "\\x%02x", (unsigned)*text);
        else
            buf_append(&out, text, 1);
    }
    return buf_take(&out);
}

void text_randomize(char *text, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = getrandom(text + filled, size - filled, 0);

        /* Every kernel since 3.17 has getrandom(), and it is unsafe to
         * continue with a predictable value. */
        if (got < 0 && errno != EINTR)
            abort();
        filled += got > 0 ? (size_t)got : 0;
    }
    for (size_t i = 0; i < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 0xf];
    text[size - 1] = '\0';
}

char *text_signal_name(int signo)
{
    /* sigabbrev_np() is newer than the glibc of most pools. */
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT",
        [SIGILL] = "ILL",   [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT",
        [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL",
        [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };

    if (signo > 0 && (size_t)signo < COUNT_OF(names) && names[signo])
        return xasprintf("SIG%s", names[signo]);
    return xasprintf("signal %d", signo);
}

char *text_ranges(const bool *marked, int count)
{
    struct buf out = {0};
    int shown = 0;

    for (int i = 0; i < count; i++) {
        if (!marked[i])
            continue;
        if (shown == RANGES_SHOWN_MAX) {
            buf_printf(&out, ",...");
            break;
        }
        buf_printf(&out, "%s%d", shown++ ? "," : "", i);
        int first = i;
        while (i + 1 < count && marked[i + 1])
            i++;
        if (i > first)
            buf_printf(&out, "-%d", i);
    }
    return buf_take(&out);
}

char *text_extend_exclusion(const char *old, const char *more)
{
    struct strv names = {0};
    struct strv added = {0};

    strv_split(&names, old, ",");
    strv_split(&added, more, ",");
    for (size_t i = 0; i < added.count; i++) {
        if (!strv_contains(&names, added.items[i]))
            strv_append(&names, added.items[i]);
    }
    char *list = strv_join(&names);
    char *text = xasprintf("^%s", list);
    free(list);
    strv_release(&added);
    strv_release(&names);
    return text;
}

const char *text_plural(int count)
{
    return count == 1 ? "" : "s";
}

const char *text_skip_bom(const char *text)
{
    static const char bom[] = "\xef\xbb\xbf";

    return text_starts_with(text, bom) ? text + strlen(bom) : text;
}

uint64_t text_find_number(const char *text, const char *key, uint64_t fallback)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!text_starts_with(line, key))
            continue;
        const char *value = line + strlen(key);
        value += strspn(value, " \t");
        if (*value >= '0' && *value <= '9')
            return strtoull(value, NULL, 10);
    }
    return fallback;
}

char *text_bytes(uint64_t bytes)
{
    double mebibytes = (double)bytes / (1 << 20);

    if (mebibytes >= 1024)
        return xasprintf("%.1f GiB", mebibytes / 1024);
    return xasprintf("%.*f MiB", mebibytes < 10 ? 1 : 0, mebibytes);
}
