dnl Set WARNING_CFLAGS, and offer --enable-werror.
AC_DEFUN([PCL_WARNINGS], [
    WARNING_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla"
    WARNING_CFLAGS="$WARNING_CFLAGS -Wstrict-prototypes -Wmissing-prototypes"
    WARNING_CFLAGS="$WARNING_CFLAGS -Wwrite-strings -Wundef"
    dnl A callback's parameters are chosen by its caller.
    WARNING_CFLAGS="$WARNING_CFLAGS -Wno-unused-parameter"
    AC_ARG_ENABLE([werror],
        [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
    AS_IF([test "$enable_werror" = yes],
        [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
    AC_SUBST([WARNING_CFLAGS])
])
