#include "env/rules_apply.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* One variable of one rule, while it is applied. */
struct setting {
    struct environment *environment;
    const struct situations *situations;
    struct strv *own;
    const struct rule *rule;
    const char *why;
    const char *name;
    struct param given; /* by the user or the site */
};

/* Return TEXT with each "{NAME}" replaced by its value in VALUES.  The caller
 * frees the result. */
static char *value_fill_in(const char *text, const struct strv *values)
{
    struct buf filled = {0};

    for (const char *open; (open = strchr(text, '{'));) {
        size_t length = strcspn(open + 1, "}");
        char *name = xstrndup(open + 1, length);
        const char *value = strv_getenv(values, name);

        assert(value);
        buf_printf(&filled, "%.*s%s", (int)(open - text), text, value);
        text = open + length + 2;
        free(name);
    }
    buf_printf(&filled, "%s", text);
    return buf_take(&filled);
}

/* The user's variable is changed too if it has another spelling, because the
 * library may prefer that one. */
static void setting_store(const struct setting *setting, const char *value)
{
    const struct param *given = &setting->given;

    environment_set(setting->environment, setting->name, value, setting->why);
    strv_setenv(setting->own, setting->name, value);
    if (!given->value || given->file || strcmp(given->name, setting->name) == 0)
        return;
    environment_set(setting->environment, given->name, value, setting->why);
    strv_setenv(setting->own, given->name, value);
}

static void setting_set(const struct setting *setting)
{
    char *value =
        value_fill_in(setting->rule->value, &setting->situations->values);

    if (!strv_getenv(setting->own, setting->name))
        setting_store(setting, value);
    free(value);
}

static void setting_set_for_ranks(const struct setting *setting)
{
    for (int i = 0; i < setting->situations->rank_count; i++) {
        char *value = value_fill_in(setting->rule->value,
                                    &setting->situations->rank_values[i]);

        environment_set_for_rank(setting->environment, i, setting->name, value,
                                 setting->why);
        free(value);
    }
}

static void setting_exclude(const struct setting *setting)
{
    const char *old = strv_getenv(setting->own, setting->name);

    old = old ? old : setting->given.value;
    if (!old || !old[0] || strcmp(old, "all") == 0)
        old = "^";
    if (old[0] != '^')
        return;
    char *value = text_extend_exclusion(old + 1, setting->rule->value);
    setting_store(setting, value);
    free(value);
}

/* Return whether the user's or the site's setting leaves ACTION nothing to
 * do. */
static bool param_prevails(const struct param *given, enum rule_action action)
{
    if (!given->value || given->is_locked)
        return given->is_locked;
    if (action == RULE_SELECT)
        return !given->file || given->value[0] != '^';
    if (action == RULE_INSIST)
        return !given->file;
    return action != RULE_EXCLUDE && action != RULE_AMEND;
}

static void setting_apply(const struct setting *setting, struct params *params)
{
    const struct rule *rule = setting->rule;

    if (param_prevails(&setting->given, rule->action) ||
        (rule->unless && params_has_any(params, rule->unless))) {
        if (rule->action == RULE_PLACE)
            environment_withhold(setting->environment, setting->name);
        if (setting->given.file)
            environment_log_kept(setting->environment, setting->name,
                                 setting->given.file);
    } else if (rule->action == RULE_EXCLUDE) {
        setting_exclude(setting);
    } else if (rule->action == RULE_SET_FOR_RANK) {
        setting_set_for_ranks(setting);
    } else if (rule->action != RULE_PLACE) {
        setting_set(setting);
    }
}

static void rule_apply(struct setting setting, struct params *params)
{
    struct strv names = {0};

    strv_split(&names, setting.rule->variables, " ");
    for (size_t i = 0; i < names.count; i++) {
        setting.name = names.items[i];
        setting.given = params_find(params, setting.name);
        setting_apply(&setting, params);
    }
    strv_release(&names);
}

void rules_apply(struct environment *environment,
                 const struct situations *situations, struct params *params,
                 struct strv *own)
{
    struct setting setting = {
        .environment = environment, .situations = situations, .own = own};

    for (size_t i = 0; i < rule_group_count; i++) {
        const struct rule_group *group = &rule_groups[i];

        if (!situations->holds[group->situation])
            continue;
        setting.why = group->why;
        for (setting.rule = group->rules; setting.rule->variables;
             setting.rule++)
            rule_apply(setting, params);
    }
}
