/* Speeds up OpenPMIx's look-up of keys.
 *
 * For every value that it stores or fetches, OpenPMIx compares the key with
 * each of the 600 keys of the standard, and then with each key that a rank has
 * used.  That is most of what a small value costs it in a fence or in the
 * registration of a world.  This unit replaces the function, and remembers its
 * answers.  A library that binds its own symbols never calls the replacement.
 */
#ifndef PCL_PMIX_KEY_CACHE_H
#define PCL_PMIX_KEY_CACHE_H

/* Start remembering, if OpenPMIx is known to have only one table of keys.  Call
 * this after the server has started. */
void key_cache_enable(void);

#endif
