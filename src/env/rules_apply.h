/* Applies the table of rules.h to the ranks' environment.  Private to
 * src/env. */
#ifndef PCL_ENV_RULES_APPLY_H
#define PCL_ENV_RULES_APPLY_H

#include "env/environment.h"
#include "env/params.h"
#include "env/situation.h"

/* Apply the rules for the SITUATIONS that hold.  PARAMS has only the user's and
 * the site's settings, and stays so.  Each variable that is set for all ranks
 * is also put in OWN.  This may block. */
void rules_apply(struct environment *environment,
                 const struct situations *situations, struct params *params,
                 struct strv *own);

#endif
