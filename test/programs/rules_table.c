/* Prints the table of src/env/rules.c as the Markdown in docs/fabrics.md. */
#include <stdio.h>

#include "base/strv.h"
#include "env/rules.h"

/* Print each of the space-separated WORDS as code. */
static void print_words(const char *words)
{
    struct strv list = {0};

    strv_split(&list, words, " ");
    for (size_t i = 0; i < list.count; i++)
        printf("%s`%s`", i ? ", " : "", list.items[i]);
    strv_release(&list);
}

static void print_rule(const struct rule *rule)
{
    static const char *const remarks[] = {
        [RULE_SET] = "",
        [RULE_SET_FOR_RANK] = "",
        [RULE_SELECT] = ", in spite of a file's exclude list",
        [RULE_INSIST] = ", in spite of a file",
        [RULE_EXCLUDE] = "",
        [RULE_AMEND] = ", changing your setting",
        [RULE_PLACE] = "",
    };

    print_words(rule->variables);
    printf(" %s `%s`%s", rule->action == RULE_EXCLUDE ? "excludes" : "=",
           rule->value, remarks[rule->action]);
    if (rule->unless) {
        printf(", unless you set ");
        print_words(rule->unless);
    }
    printf(" | %s | ", rule->versions);
    print_words(rule->reader);
    printf("%s |\n", rule->reader[0] ? "" : "Source not published");
}

int main(void)
{
    printf("| When, and why | Setting | For | Read in |\n|---|---|---|---|\n");
    for (size_t i = 0; i < rule_group_count; i++) {
        const struct rule_group *group = &rule_groups[i];

        for (const struct rule *rule = group->rules; rule->variables; rule++) {
            if (rule == group->rules)
                printf("| %s: *%s* | ", group->when, group->why);
            else
                printf("| | ");
            print_rule(rule);
        }
    }
    return 0;
}
