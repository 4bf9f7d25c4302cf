#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/text.h"
#include "catalog/formula.h"

#define TEXT_SIZE 1024
#define SECONDS 2.5

/* The counts of the events a to d. */
static const double counts[] = { 1009, 37, 521, 173 };

static int resolve(const char *name, void *data, Formula *ret, Error *error) {
        uint32_t event = streq(name, "a-b") ? 3 : (uint32_t) (name[0] - 'a');

        if (event >= ELEMENTSOF(counts))
                return error_set(error, -ENOENT, "unknown");
        return formula_sum_append(&ret->numerator, &(FormulaTerm){ event, -1, 1 }, 1, error);
}

static double total(const FormulaSum *sum, double if_empty) {
        double value = 0;

        for (size_t i = 0; i < sum->n_terms; i++)
                value += sum->terms[i].factor * counts[sum->terms[i].event];
        return sum->n_terms > 0 ? value : if_empty;
}

static int evaluate(const char *text, double *ret) {
        _cleanup_(formula_done) Formula formula = { 0 };
        size_t budget = 100000;

        int r = formula_parse(text, &(FormulaScope){ resolve, NULL, &budget }, &formula, NULL);
        *ret = total(&formula.numerator, formula.constant) / total(&formula.denominator, 1) *
               pow(SECONDS, formula.time_power);
        return r;
}

static void assert_value(const char *text, double value, double expected) {
        if (!(fabs(value - expected) <= 1e-6 * fabs(expected) + 1e-6))
                fail_msg("%s is %g, not %g", text, value, expected);
}

static void test_values(void **state) {
        static const struct {
                const char *text;
                double value;
        } cases[] = {
                { "0x1f + 0x40 * 2", 159 },
                { "a - b - c", 451 },
                { "a\\-b", 173 },
                { "(a * 64) / 1e6 / duration_time", 1009 * 64 / 1e6 / SECONDS },
                { "D_RATIO(a / 2, b)", 1009.0 / 74 },
                { "1 - b / (a + b)", 1009.0 / 1046 },
                { "a / c + .5 * b / c", 1027.5 / 521 },
                { "1 / b * -a", -1009.0 / 37 },
                { "(a / duration_time) / (b / duration_time)", 1009.0 / 37 },
        };

        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                double value;

                assert_int_equal(evaluate(cases[i].text, &value), 0);
                assert_value(cases[i].text, value, cases[i].value);
        }
}

static void test_refusals(void **state) {
        static const struct {
                const char *text;
                int code;
        } cases[] = {
                { "a * b", -EDOM },
                { "a / b / c", -EDOM },
                { "a + 1", -EDOM },
                { "a / b + c / d", -EDOM },
                { "a / 0", -EDOM },
                { "a - a", -EDOM },
                { "a / (b - b)", -EDOM },
                { "1e999 * a", -EDOM },
                { "a + b / duration_time", -EDOM },
                { "max(a, b)", -EDOM },
                { "cpu@a@", -EDOM },
                { "", -EINVAL },
                { "a +", -EINVAL },
                { "(a", -EINVAL },
                { "a b", -EINVAL },
                { "1,5 * a", -EINVAL },
                { "a if b else c", -EINVAL },
                { "d_ratio(a)", -EINVAL },
                { "z", -ENOENT },
                { "((((((((((((((((((((((((((((((((((((((((a))))))))))))))))))))))))))))))))))))))))",
                  -E2BIG },
        };

        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                double value;

                int r = evaluate(cases[i].text, &value);
                if (r != cases[i].code)
                        fail_msg("%s gave %d", cases[i].text, r);
        }
}

/* Writes a random expression, and works out its value directly. NAN where rounding would decide it. */
static double generate(unsigned *seed, unsigned depth, char text[static TEXT_SIZE]) {
        unsigned choice = (unsigned) rand_r(seed) % (depth > 0 ? 16 : 7);
        char left[TEXT_SIZE], right[TEXT_SIZE];

        if (choice < 7) {
                static const char *const leaves[] = { "a", "b", "c", "d", "3", "0.25", "duration_time" };
                static const double numbers[] = { 3, 0.25, SECONDS };

                text_format(text, TEXT_SIZE, "%s", leaves[choice]);
                return choice < 4 ? counts[choice] : numbers[choice - 4];
        }

        double x = generate(seed, depth - 1, left), y = generate(seed, depth - 1, right);
        const double results[] = { x + y, x - y, x * y, fabs(y) > 1e-7 ? x / y : NAN };
        text_format(text, TEXT_SIZE, "(%s %c %s)", left, "+-*/"[choice % 4], right);
        return results[choice % 4];
}

static void test_reduction_keeps_the_value(void **state) {
        unsigned seed = 1, accepted = 0;

        for (int i = 0; i < 20000; i++) {
                char text[TEXT_SIZE];
                double value, expected = generate(&seed, 3, text);

                int r = evaluate(text, &value);
                assert_true(r == 0 || r == -EDOM);
                if (r == 0 && !isnan(expected)) {
                        assert_value(text, value, expected);
                        accepted += strlen(text) > 15;
                }
        }
        assert_true(accepted > 500);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_values),
                cmocka_unit_test(test_refusals),
                cmocka_unit_test(test_reduction_keeps_the_value),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
