/* Parses the command line of a step, by the rules of the tool whose name this
 * executable was called by. */
#ifndef PCL_LAUNCHER_STEP_OPTIONS_H
#define PCL_LAUNCHER_STEP_OPTIONS_H

#include "step_line.h"

/* Return whether NAME, which has no directory, is that of another launcher that
 * this executable stands in for. */
bool step_options_know_tool(const char *name);

/* Fill in REQUEST, which the caller releases in either case, from ARGV, the
 * environment and the working directory.  NAME is such a tool's or else means
 * the launcher's own options, and ARGV omits it.  Options that redirect the
 * standard streams take effect in this process.  Return false if there is no
 * step to run, because help or an error has been printed; *STATUS is then the
 * exit status. */
bool step_options_parse(const char *name, char *const *argv,
                        struct step_request *request, int *status);

/* Do the part of that which prints nothing and opens no file but through LINE's
 * read_file.  The caller sets LINE's first three members, and releases LINE and
 * its request.  The request's directory stays NULL. */
void step_options_read(struct step_line *line, char *const *argv);

#endif
