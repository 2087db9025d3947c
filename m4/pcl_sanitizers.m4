dnl Offer --enable-sanitizers=LIST, and set SANITIZER_FLAGS.
AC_DEFUN([PCL_SANITIZERS], [
    AC_ARG_ENABLE([sanitizers],
        [AS_HELP_STRING([--enable-sanitizers=LIST],
            [build with -fsanitize=LIST, such as address,undefined])])
    AS_CASE([$enable_sanitizers],
        [yes], [enable_sanitizers=address,undefined],
        [no], [enable_sanitizers=])
    AS_IF([test -n "$enable_sanitizers"], [
        SANITIZER_FLAGS="-fsanitize=$enable_sanitizers"
        SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-sanitize-recover=all"
        SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-omit-frame-pointer"
    ])
    AC_SUBST([SANITIZER_FLAGS])
])
