#include "tools/arguments.h"

#include "base/suggest.h"
#include "base/units.h"

#include <getopt.h>

/* What getopt returns for a flag that has no letter. */
enum { FIRST_LONG_CODE = 256 };

int verb_find(const char *name, const struct verb **verb, struct error *err) {
    static const char *const elsewhere[][2] = {{"umount", "unmount"}, {"stop", "unmount"}, {"start", "mount"},
                                               {"ls", "files"},       {"list", "files"},   {"compact", "optimize"},
                                               {"explain", "why"},    {"cat", "show"}};
    struct suggestion suggestion = {.typed = name};
    for (const struct verb *const *known = verb_table; *known; known++) {
        if (g_str_equal((*known)->name, name)) {
            *verb = *known;
            return 0;
        }
        if ((*known)->summary)
            suggestion_consider(&suggestion, (*known)->name);
    }
    const char *best = suggestion.best;
    for (size_t i = 0; i < G_N_ELEMENTS(elsewhere); i++)
        if (g_str_equal(elsewhere[i][0], name))
            best = elsewhere[i][1];
    if (*best)
        return error_set(err, ERR_SETTING, "there is no verb \"%s\"; did you mean `landfs %s`?", name, best);
    return error_set(err, ERR_SETTING, "there is no verb \"%s\"; `landfs help` lists them", name);
}

static int code_of(enum flag flag) {
    return flag_table[flag].letter ? flag_table[flag].letter : FIRST_LONG_CODE + (int)flag;
}

static int refuse_flag(const struct verb *verb, const char *word, struct error *err) {
    if (optopt > 0 && optopt < FIRST_LONG_CODE && !g_str_has_prefix(word, "--"))
        return error_set(err, ERR_SETTING, "%s has no flag -%c; see `landfs help %s`", verb->name, optopt, verb->name);
    g_autofree char *name = g_strndup(word + 2, strcspn(word + 2, "="));
    struct suggestion suggestion = {.typed = name};
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (verb->flags & TAKES(flag))
            suggestion_consider(&suggestion, flag_table[flag].name);
    if (g_str_equal(suggestion.best, name))
        return error_set(err, ERR_SETTING, "--%s takes no value", name);
    if (verb->flags & TAKES(FLAG_OPTION) && option_named(name))
        return error_set(err, ERR_SETTING, "%s is an option, not a flag: write -o %s=VALUE", name, name);
    if (suggestion.best[0])
        return error_set(err, ERR_SETTING, "%s has no flag --%s; did you mean --%s?", verb->name, name,
                         suggestion.best);
    return error_set(err, ERR_SETTING, "%s has no flag --%s; see `landfs help %s`", verb->name, name, verb->name);
}

static int read_flags(int argc, char **argv, struct arguments *arguments, struct error *err) {
    const struct verb *verb = arguments->call.verb;
    struct option known[FLAG_COUNT + 2] = {{"help", no_argument, NULL, 'h'}}, *next = known + 1;
    g_autoptr(GString) letters = g_string_new(":h");
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const struct flag_row *row = &flag_table[flag];
        if (!(verb->flags & TAKES(flag)))
            continue;
        *next++ = (struct option){row->name, row->value ? required_argument : no_argument, NULL, code_of(flag)};
        if (row->letter)
            g_string_append_printf(letters, "%c%s", row->letter, row->value ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, letters->str, known, NULL)) != -1;) {
        if (code == '?')
            return refuse_flag(verb, argv[optind - 1], err);
        if (code == ':')
            return error_set(err, ERR_SETTING, "%s needs a value; see `landfs help %s`", argv[optind - 1], verb->name);
        arguments->wants_help |= code == 'h';
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            if (verb->flags & TAKES(flag) && code == code_of(flag))
                arguments->call.flags[flag] = flag_table[flag].value ? optarg : "";
        if (code == code_of(FLAG_OPTION))
            g_ptr_array_add(arguments->overrides, g_strdup(optarg));
    }
    return 0;
}

static int check_operands(const struct invocation *call, struct error *err) {
    const struct verb *verb = call->verb;
    for (size_t i = 0; i < MIN(call->operand_count, MAX(verb->least_operands, 1)); i++)
        if (!*call->operands[i])
            return error_set(err, ERR_SETTING, "an argument is empty; usage: landfs %s %s", verb->name, verb->operands);
    if (call->operand_count >= verb->least_operands && call->operand_count <= verb->most_operands)
        return 0;
    return error_set(err, ERR_SETTING, "too %s arguments; usage: landfs %s %s (`landfs help %s` has examples)",
                     call->operand_count < verb->least_operands ? "few" : "many", verb->name, verb->operands,
                     verb->name);
}

int arguments_parse(const struct verb *verb, int argc, char **argv, struct arguments *arguments, struct error *err) {
    struct invocation *call = &arguments->call;
    call->verb = verb;
    arguments->overrides = g_ptr_array_new_with_free_func(g_free);
    TRY(read_flags(argc, argv, arguments, err));
    if (arguments->wants_help)
        return 0;
    call->operands = argv + optind;
    call->operand_count = argc - optind;
    TRY(check_operands(call, err));

    if (call->flags[FLAG_STATE]) {
        g_autofree char *state = g_canonicalize_filename(call->flags[FLAG_STATE], NULL);
        g_ptr_array_add(arguments->overrides, g_strconcat("checkpointLocation=", state, NULL));
    }
    g_ptr_array_add(arguments->overrides, NULL);
    call->overrides = (const char *const *)arguments->overrides->pdata;
    if (call->flags[FLAG_CONFIG])
        call->config_file = arguments->config_file = g_canonicalize_filename(call->flags[FLAG_CONFIG], NULL);
    return config_read(call->config_file, call->overrides, &call->config, err);
}

int verb_timeout(const struct invocation *call, int64_t *timeout, struct error *err) {
    *timeout = -1;
    const char *text = call->flags[FLAG_TIMEOUT];
    return text ? error_prefix(err, parse_duration(text, timeout, err), "--timeout") : 0;
}

void arguments_free(struct arguments *arguments) {
    config_unref(arguments->call.config);
    g_clear_pointer(&arguments->overrides, g_ptr_array_unref);
    g_free(arguments->config_file);
}
