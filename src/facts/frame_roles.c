#include "facts/frame_roles.h"

#include "base/compiler.h"
#include "base/text.h"

#include <string.h>

/* Each list holds patterns for tl_text_matches(), and ends with NULL. */
#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const *const platform_modules = PATTERNS(
    "System.*", "Microsoft.*", "Npgsql*", "libc.so*", "libc-2.*", "libm.so*", "libpthread*",
    "libstdc++*", "libc++*", "libgcc_s*", "ld-linux*", "ld-musl*", "*vdso*", "libtapline*",
    "libcoreclr.so", "libclr*.so", "libhostfxr.so", "libhostpolicy.so", "libSystem.*", "dotnet",
    "libjvm.so", "libjava.so", "libjli.so", "libnio.so", "libnet.so", "libzip.so", "liblttng-ust*",
    "libjemalloc*", "beam.smp", "erl_child_setup", "inet_gethost");

/* These also end up in the program's own module: as templates, by static linking, or because no
 * event has said which assembly they are from. */
static const char *const *const platform_functions = PATTERNS(
    "System.*", "Microsoft.*", "Interop*", "dynamicClass.IL_STUB*", TL_DOTNET_STUBS_NAME, "std::*",
    "<std::*", "core::*", "<core::*", "alloc::*", "<alloc::*", "__gnu_cxx::*", "__gthread*",
    "__libc_*", "_start", "pthread_*", "__pthread_*", "___pthread_*", "__futex_*", "__lll_*",
    "start_thread", "clone", "clone3", "__clone*", "syscall", "syscall.*", "runtime.*",
    /* other libraries' wrappers of conditions and semaphores */
    "uv_cond_*wait", "uv_sem_wait", "ethr_event_*wait", "ethr_cond_wait", "g_cond_wait*",
    "apr_thread_cond_*wait", "v8::base::ConditionVariable::Wait*", "PGSemaphoreLock",
    "WaitEventSetWait*", "WaitLatch", "WaitLatchOrSocket",
    /* those of Go's assembly routines that have no package in their names */
    "aeshashbody", "cmpbody", "countbody", "indexbody", "indexbytebody", "memeqbody", "gogo",
    /* Java's library, and the JVM's stubs */
    "java.*", "javax.*", "jdk.*", "sun.misc.*", "sun.net.*", "sun.nio.*", "sun.reflect.*",
    "sun.security.*", "[JVM *",
    /* NativeAOT's runtime */
    "Internal.*", "SystemNative_*", "ThreadEntryPoint", "FinalizerStart(*", "UnixEvent::*",
    "GCEvent::*", "WKS::*", "SVR::*", "Rhp*", "ep_rt_*", "ep_session_*", "streaming_thread(*",
    "ds_ipc_*", "SignalHandlerLoop", "*.StartupCodeMain");

/* The top folders of Go's standard library, which is linked into each program. */
static const char *const *const go_library = PATTERNS(
    "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database",
    "encoding", "errors", "expvar", "flag", "fmt", "hash", "html", "image", "internal", "io",
    "iter", "log", "maps", "math", "mime", "net", "os", "path", "reflect", "regexp", "runtime",
    "slices", "sort", "strconv", "strings", "sync", "text", "time", "unicode", "unique", "vendor");

/* What compilers append to their copies of a C function, as in "hash.part.0". */
static const char *const *const clone_suffixes =
    PATTERNS(".part.*", ".isra.*", ".constprop.*", ".cold", ".cold.*", ".lto_priv.*", ".llvm.*",
             ".localalias*");

static const char *const *const plumbing = PATTERNS(
    "System.Threading.WaitHandle.*", "System.Threading.Monitor.*", "System.Threading.Lock.*",
    "System.Threading.LowLevel*", "System.Threading.*Slim.*", "System.Threading.Thread.*",
    "System.Threading.Tasks.Task*", "System.Runtime.CompilerServices.TaskAwaiter*", "Interop+*",
    "Interop.*", "System.Threading.WaitSubsystem.*", "UnixEvent::*", "dynamicClass.IL_STUB*",
    TL_DOTNET_STUBS_NAME, "SystemNative_*", "runtime.futex*", "runtime.note*",
    "jdk.internal.misc.Unsafe.park", "java.util.concurrent.locks.*", "libc.so*", "libcoreclr.so*");

static const struct {
    enum tl_frame_role role;
    const char *const *functions;
} named_roles[] = {
    {TL_ROLE_TAKES_LOCK,
     PATTERNS("System.Threading.Monitor.*Enter*", "System.Threading.Lock.*Enter*",
              "System.Threading.ReaderWriterLockSlim.*Enter*", "JIT_Mon*Enter*",
              "java.util.concurrent.locks.Reentrant*Lock*.*lock*", "rb_mutex_lock",
              "rb_mutex_synchronize", "do_mutex_lock")},
    {TL_ROLE_AWAITS_TASK, PATTERNS("System.Threading.Tasks.Task*.*Wait*")},
    {TL_ROLE_SLEEPS, PATTERNS("System.Threading.Thread.*Sleep*", "JVM_Sleep*", "rb_f_sleep")},
    {TL_ROLE_IDLES,
     PATTERNS("System.Collections.Concurrent.BlockingCollection*Take*",
              "Microsoft.Extensions.Hosting.*.Run",
              "Microsoft.Extensions.Hosting.*.WaitForShutdown", "Microsoft.AspNetCore.*.Run",
              "*.<Main>", "org.eclipse.jetty.*ThreadPool.join", "tokio::runtime::*park*",
              "rayon_core::sleep::*", "gomp_thread_start", "*TaskQueue*BlockingPop*",
              "bioProcessBackgroundJobs", "ds_ipc_poll(*", "PalSleep(*",
              "node::inspector::*StartIoThreadMain*", "ethr_event_twait", "erts_poll_wait_flbk",
              "erts_sys_main_thread")},
    {TL_ROLE_FETCHES_WORK,
     PATTERNS("*ThreadPoolExecutor*getTask*", "org.eclipse.jetty.*.idleJobPoll",
              "org.eclipse.jetty.*.reservedWait")},
    {TL_ROLE_TAKES_FROM_QUEUE, PATTERNS("java.util.concurrent.*Queue.take")},
    {TL_ROLE_WORKER_LOOP, PATTERNS("*worker*", "*idle*", "*_loop", "*wait*for*work*",
                                   "*wait*for*job*", "*next*job*", "*next*task*", "*+0x*")},
    /* The dispatcher's own frame is at times missing from a stack. */
    {TL_ROLE_POOL_WORK, PATTERNS("System.Threading.ThreadPoolWorkQueue.Dispatch*",
                                 "*IThreadPoolWorkItem.Execute", "System.*.ExecuteFromThreadPool")},
    {TL_ROLE_THROWS,
     PATTERNS("System.Runtime.EH.*", "System.Runtime.ExceptionServices.InternalCalls.*",
              "System.Runtime.StackFrameIterator.*", "__cxa_*throw")},
    {TL_ROLE_RUNS_GOROUTINES, PATTERNS("runtime.sysmon", "runtime.mcall", "runtime.goexit",
                                       "runtime.futexsleep", "runtime.netpoll")},
    {TL_ROLE_POLLS_FOR_OTHERS,
     PATTERNS("SystemNative_WaitForSocketEvents", "runtime.netpoll", "tokio::runtime::*park*",
              "Java_sun_nio_ch_EPoll*", "erts_poll_wait*")},
    {TL_ROLE_INTERPRETS, PATTERNS("rb_vm_exec", "vm_exec*", "_PyEval_EvalFrame*")},
    {TL_ROLE_THREAD_BODY, PATTERNS("*.run")},
    {TL_ROLE_AWAITS_LATCH, PATTERNS("java.util.concurrent.CountDownLatch.await")},
    {TL_ROLE_STARTS_MAIN, PATTERNS("JavaMain", "ThreadJavaMain")},
    {TL_ROLE_RETHROWS, PATTERNS("System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw")},
};

static bool is_one_of(const char *name, const char *const *patterns)
{
    while (*patterns && !tl_text_matches(*patterns, name))
        patterns++;
    return *patterns;
}

/* Unlike the patterns, this minds letter case and leaves out JIT-compiled code. "Math.Add" and
 * "net.shop.Cart.add" may well be a program's own. */
static bool is_in_go_library(const struct tl_frame *frame)
{
    size_t length = strcspn(frame->name, "./");
    const char *rest = frame->name + length;
    if (frame->kind != TL_FRAME_NATIVE || !*rest || strstr(rest, "+0x") ||
        is_one_of(rest, clone_suffixes))
        return false;
    for (const char *const *folder = go_library; *folder; folder++)
        if (strlen(*folder) == length && memcmp(*folder, frame->name, length) == 0)
            return true;
    return false;
}

uint32_t tl_frame_roles(const struct tl_frame *frame)
{
    if (frame->kind == TL_FRAME_KERNEL)
        return TL_ROLE_PLUMBING;
    if (frame->kind == TL_FRAME_UNKNOWN || frame->kind == TL_FRAME_MARKER)
        return TL_ROLE_UNKNOWN | TL_ROLE_PLUMBING;
    bool is_platforms = is_one_of(frame->module, platform_modules) ||
                        is_one_of(frame->name, platform_functions) || is_in_go_library(frame);
    uint32_t roles = is_platforms ? 0 : TL_ROLE_OWN;
    if (is_platforms && (is_one_of(frame->name, plumbing) || is_one_of(frame->module, plumbing)))
        roles |= TL_ROLE_PLUMBING;
    for (size_t i = 0; i < TL_COUNT_OF(named_roles); i++)
        if (is_one_of(frame->name, named_roles[i].functions))
            roles |= named_roles[i].role;
    return roles;
}
