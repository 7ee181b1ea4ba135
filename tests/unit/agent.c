/* The agent's small parts: labels from /proc, splitting a command, gaps, and its watchdog. */
#include "agent/child.h"
#include "agent/gaps.h"
#include "agent/placement.h"
#include "agent/unseen.h"
#include "agent/watchdog.h"
#include "base/clock.h"
#include "export/text/gaps.h"
#include "unit.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "11111111-2222-3333-4444-555555555555"

static void expect_labels(struct tl_labels *labels, const char *expected)
{
    struct tl_bytes text = {0};
    for (struct tl_label label = {0}; tl_labels_next(labels, &label);)
        tl_bytes_printf(&text, "%s%s=%s", text.size ? " " : "", label.key, label.value);
    assert_string_equal(tl_bytes_string(&text), expected);
    tl_bytes_free(&text);
    tl_labels_free(labels);
}

TEST(sums_of_unseen_cpu_time_leave_room_to_name_a_process_that_could_not_be_watched)
{
    const struct tl_period always = {0, TL_NEVER};
    struct tl_processes table = {0};
    struct tl_gap gap;
    for (uint32_t parent = 1; parent <= 3 * TL_MOST_NAMED_GAPS; parent++) {
        struct tl_unseen_cpu unseen = {.cpu_ns = TL_SECOND, .parent = parent};
        assert_true(tl_unseen_cpu_sum_up(&unseen, true, &gap));
        tl_gaps_state(&table, &gap, always);
    }
    assert_int_equal(table.gaps.count, TL_MOST_NAMED_GAPS + 1);
    assert_string_equal(TL_VECTOR_LAST(&table.gaps).reason, "further " TL_UNSEEN_CPU_REASON);

    gap.utc.from_ns = gap.utc.to_ns - 1;
    strcpy(gap.reason, "shop (7) could not be watched");
    tl_gaps_state(&table, &gap, always);
    assert_string_equal(TL_VECTOR_LAST(&table.gaps).reason, gap.reason);

    struct tl_bytes warnings = {0};
    tl_put_gap_warnings(&warnings, &table, always);
    const char *unseen = strstr(tl_bytes_string(&warnings), TL_UNSEEN_CPU_REASON);
    assert_non_null(unseen);
    assert_null(strstr(unseen + 1, TL_UNSEEN_CPU_REASON));
    assert_non_null(strstr(tl_bytes_string(&warnings), gap.reason));
    tl_bytes_free(&warnings);
    tl_processes_free(&table);
}

TEST(a_cgroups_path_gives_the_container_the_pod_and_the_unit)
{
    static const char *const cases[][2] = {
        {"0::/\n", ""},
        {"0::/system.slice/shop@2.service\n", "unit=shop@2.service"},
        {"0::/user.slice/user@0.service/app.slice/run-7.scope\n", "unit=run-7.scope"},
        {"0::/system.slice/docker-" ID ".scope\n", "container=" ID},
        {"3:cpu,cpuacct:/docker/" ID "\n0::/\n", "container=" ID},
        {"0::/../cri-containerd-" ID ".scope\n", "container=" ID},
        {"0::/kubepods/burstable/pod" UID "/" ID "\n", "container=" ID " pod=" UID},
        {"0::/kubepods.slice/kubepods-besteffort.slice/"
         "kubepods-besteffort-pod11111111_2222_3333_4444_555555555555.slice/crio-" ID ".scope\n",
         "container=" ID " pod=" UID},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n", "unit=libpod-conmon-" ID ".scope"},
        {"0::/a\033[2J.service\n", ""}};
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        struct tl_labels labels = {0};
        char *text = strdup(cases[i][0]);
        tl_placement_parse_cgroups(text, &labels);
        expect_labels(&labels, cases[i][1]);
        free(text);
    }
}

#define EXPECT_FROM_ENVIRONMENT(text, expected)                          \
    do {                                                                 \
        struct tl_labels labels = {0};                                   \
        tl_placement_parse_environment(text, sizeof(text) - 1, &labels); \
        expect_labels(&labels, expected);                                \
    } while (0)

TEST(an_environment_gives_the_pod_and_its_namespace)
{
    EXPECT_FROM_ENVIRONMENT("HOSTNAME=laptop\0", "");
    EXPECT_FROM_ENVIRONMENT("HOSTNAME=shop-7\0KUBERNETES_SERVICE_HOST=x\0", "pod=shop-7");
    EXPECT_FROM_ENVIRONMENT("MY_POD_NAME=a\0POD_NAMESPACE=b\0POD_NAME=c\0", "namespace=b pod=c");
    EXPECT_FROM_ENVIRONMENT("POD_NAME=../../etc\0POD_NAMESPACE=\0", "");
}

TEST(a_command_is_split_at_spaces_outside_quotes)
{
    struct tl_arena arena = {0};
    const char *const *words;
    assert_int_equal(tl_command_split("  a 'b \"c'd \"\" $(e); ", &arena, &words, NULL), 0);
    const char *expected[] = {"a", "b \"cd", "", "$(e);"};
    for (size_t i = 0; i < TL_COUNT_OF(expected); i++)
        assert_string_equal(words[i], expected[i]);
    assert_null(words[TL_COUNT_OF(expected)]);
    assert_int_equal(tl_command_split(" ", &arena, &words, NULL), -EINVAL);
    assert_int_equal(tl_command_split("a 'b", &arena, &words, NULL), -EINVAL);
    tl_arena_free(&arena);
}

TEST(the_watchdog_ends_a_process_that_hangs)
{
    pid_t child = fork();
    if (child == 0) {
        tl_watchdog_start(40 * TL_MILLISECOND);
        for (;;)
            pause();
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}
