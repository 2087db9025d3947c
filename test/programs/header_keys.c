/* header_keys [HOST]
 *
 * A PMIx client that reads every key of pmix_condor_launch.h.  A rank that is
 * given HOST prints "CALL MACRO TYPE VALUE" for the job, for rank 2, and for
 * the process sets of program 1, slot 0 and HOST.  CALL is "get" or "query".
 *
 * interface.t compiles this file by itself, as a user of the header would, so
 * it shares no code with the other test programs. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmix_condor_launch.h>

#define NAMED(macro) #macro, macro

static void require_success(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "%s: %s\n", what, PMIx_Error_string(status));
        exit(EXIT_FAILURE);
    }
}

static void print_value(const char *call, const char *macro,
                        const pmix_value_t *value)
{
    printf("%s %s ", call, macro);
    if (value->type == PMIX_UINT32) {
        printf("uint32_t %u", value->data.uint32);
    } else if (value->type == PMIX_STRING) {
        printf("string %s", value->data.string ? value->data.string : "");
    } else if (value->type == PMIX_DATA_ARRAY &&
               value->data.darray->type == PMIX_PROC) {
        const pmix_proc_t *members = value->data.darray->array;

        printf("ranks");
        for (size_t i = 0; i < value->data.darray->size; i++)
            printf(" %u", members[i].rank);
    }
    printf("\n");
}

static void print_get(const pmix_proc_t *proc, const char *macro,
                      const char *key)
{
    pmix_value_t *value = NULL;

    require_success(PMIx_Get(proc, key, NULL, 0, &value), macro);
    print_value("get", macro, value);
    PMIX_VALUE_RELEASE(value);
}

/* Destroys the value of QUALIFIER. */
static void print_query(pmix_info_t *qualifier, const char *macro,
                        const char *key)
{
    char *keys[] = {strdup(key), NULL};
    pmix_query_t query = {.keys = keys, .qualifiers = qualifier, .nqual = 1};
    pmix_info_t *answers = NULL;
    size_t count = 0;

    require_success(PMIx_Query_info(&query, 1, &answers, &count), macro);
    print_value("query", macro, &answers[count - 1].value);
    PMIX_INFO_FREE(answers, count);
    PMIx_Value_destruct(&qualifier->value);
    free(keys[0]);
}

static void print_rank_key(const pmix_proc_t *proc, const char *macro,
                           const char *key)
{
    pmix_info_t qualifier = {0};

    PMIx_Info_load(&qualifier, PMIX_PROCID, proc, PMIX_PROC);
    print_query(&qualifier, macro, key);
    print_get(proc, macro, key);
}

static void print_process_set(const char *macro, const char *prefix,
                              const char *suffix)
{
    pmix_info_t qualifier = {0};
    char name[512];

    snprintf(name, sizeof(name), "%s%s", prefix, suffix);
    PMIx_Info_load(&qualifier, PMIX_PSET_NAME, name, PMIX_STRING);
    print_query(&qualifier, macro, PMIX_QUERY_PSET_MEMBERSHIP);
}

int main(int argc, char **argv)
{
    pmix_proc_t proc;

    require_success(PMIx_Init(&proc, NULL, 0), "PMIx_Init");
    if (argc > 1) {
        proc.rank = PMIX_RANK_WILDCARD;
        print_get(&proc, NAMED(PCL_KEY_SLOT_COUNT));
        proc.rank = 2;
        print_rank_key(&proc, NAMED(PCL_KEY_SLOT));
        print_rank_key(&proc, NAMED(PCL_KEY_HOST));
        print_rank_key(&proc, NAMED(PCL_KEY_CPUS));
        print_rank_key(&proc, NAMED(PCL_KEY_GPUS));
        print_rank_key(&proc, NAMED(PCL_KEY_NICS));
        print_process_set(NAMED(PCL_PSET_APP), "1");
        print_process_set(NAMED(PCL_PSET_SLOT), "0");
        print_process_set(NAMED(PCL_PSET_HOST), argv[1]);
    }
    require_success(PMIx_Fence(NULL, 0, NULL, 0), "PMIx_Fence");
    require_success(PMIx_Finalize(NULL, 0), "PMIx_Finalize");
    return EXIT_SUCCESS;
}
