// A compiler searches the folders of -I and -L before its own, and a linker takes a program's
// symbols before the C library's. So a library must not use the names below.

#include "packaging/system_names.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

// Headers at the top of the search path. The first are C's, the compilers' and the part of POSIX
// that even Windows has.
constexpr std::string_view kCommonHeaders =
    "arm_acle arm_bf16 arm_fp16 arm_neon arm_sme arm_sve arm_vector_types assert cet complex "
    "cpuid ctype cxxabi dirent errno fcntl fenv float gcov getopt intrin intrin0 inttypes iso646 "
    "libgen limits locale malloc math memory mm3dnow mm_malloc omp openacc pthread ptrauth "
    "quadmath sched search semaphore setjmp signal stdalign stdarg stdatomic stdbit stdbool "
    "stdckdint stdcountof stddef stddefer stdfix stdint stdio stdlib stdnoreturn string strings "
    "syslimits tgmath threads time uchar unistd unwind utime vadefs varargs wchar wctype ";
constexpr std::string_view kUnixHeaders =
    "aio aliases alloca ar argp argz byteswap cpio crypt devctl dlfcn elf endian envz err error "
    "execinfo features fmtmsg fnmatch fpu_control fstab fts ftw gconv glob grp gshadow iconv "
    "ieee754 ifaddrs langinfo lastlog libintl link mcheck mntent monetary mqueue ndbm netdb "
    "nl_types nss obstack paths poll printf proc_service pty pwd re_comp regex regexp resolv "
    "sgtty shadow spawn stab stdio_ext stropts syscall sysexits syslog tar termio termios "
    "thread_db ttyent ucontext ulimit utmp utmpx values wait wordexp xlocale ";
constexpr std::string_view kAndroidHeaders = "jni zconf zlib ";
constexpr std::string_view kAppleHeaders =
    "asl AssertMacros Availability AvailabilityInternal AvailabilityInternalLegacy "
    "AvailabilityMacros AvailabilityVersions bitstring Block bootstrap ConditionalMacros copyfile "
    "db disktab dns dns_sd fsproperties gethostuuid launch libc libproc libunwind MacTypes "
    "membership monitor nameser nlist notify pthread_impl pthread_spis ranlib readpassphrase "
    "removefile rune runetype sandbox standards stringlist struct sysdir TargetConditionals "
    "timeconv tzfile util vis xattr_flags zconf zlib ";
/// The C runtimes', and all that windows.h, winsock2.h and shlobj.h include.
constexpr std::string_view kWindowsHeaders =
    "agents amp apiset apisetcconv basetsd basetyps bcrypt bemapiset cderr cguid combaseapi "
    "comcat comdef commctrl commdlg comutil concrt concurrencysal conio corecrt corecrt_io "
    "corecrt_malloc corecrt_math corecrt_math_defines corecrt_memcpy_s corecrt_memory "
    "corecrt_search corecrt_share corecrt_startup corecrt_stdio_config corecrt_terminate "
    "corecrt_wconio corecrt_wctype corecrt_wdirect corecrt_wio corecrt_wprocess corecrt_wstdio "
    "corecrt_wstdlib corecrt_wstring corecrt_wtime crtdbg crtdefs datetimeapi dbghelp dde ddeml "
    "debugapi delayimp dir direct dlgs docobj dos dpapi driverspecs eh errhandlingapi error excpt "
    "exdisp fibersapi fileapi fltwinerror fpieee ftw guiddef handleapi heapapi imm in6addr inaddr "
    "interlockedapi intsafe io ioapiset isguids jobapi knownfolders ktmtypes libloaderapi "
    "lzexpand mbctype mbstring mcx mem memoryapi minmax minwinbase minwindef mmsystem mstcpip "
    "msxml namedpipeapi namespaceapi nb30 ncrypt new oaidl objbase objectarray objidl objidlbase "
    "ocidl ole2 oleauto oleidl poppack ppl ppltasks process processenv processthreadsapi "
    "processtopologyapi profileapi propidl propkeydef propsys prsht psapi pshpack1 pshpack2 "
    "pshpack4 pshpack8 pthread_compat pthread_signal pthread_time pthread_unistd qos "
    "realtimeapiset reason rpc rpcasync rpcdce rpcdcep rpcndr rpcnsi rpcnsip rpcnterr rpcsal "
    "safeint sal sdkddkver securityappcontainer securitybaseapi servprov setjmpex share shellapi "
    "sherrors shldisp shlguid shlobj shlwapi shobjidl shtypes specstrings stralign stringapiset "
    "strsafe structuredquerycondition synchapi sysinfoapi systemtopologyapi tchar "
    "threadpoolapiset threadpoollegacyapiset timezoneapi tlhelp32 tvout unknwn unknwnbase urlmon "
    "use_ansi utilapiset values vcruntime vcruntime_exception vcruntime_new vcruntime_string "
    "vcruntime_typeinfo virtdisk winapifamily winbase wincon wincrypt windef windows windowsx "
    "winefs winerror wingdi winioctl winnetwk winnls winnt winperf winreg winscard winsmcrd "
    "winsock winsock2 winspool winstring winsvc winuser winver wnnc wow64apiset ws2def ws2ipdef "
    "ws2tcpip wtypes wtypesbase xatomic xthreads xtimec yvals yvals_core ";

// Libraries that compilers add by themselves, or that are part of the system.
constexpr std::string_view kCommonLibraries =
    "asan atomic c gcc gcc_eh gcc_s gcov gomp hwasan itm lsan m omp pthread quadmath ssp tsan "
    "ubsan unwind ";
constexpr std::string_view kUnixLibraries =
    "anl BrokenLocale c_malloc_debug c_nonshared crypt dl g mcheck mvec nsl nss_compat nss_dns "
    "nss_files nss_hesiod pthread_nonshared resolv rt ssp_nonshared thread_db util xnet ";
constexpr std::string_view kAndroidLibraries =
    "aaudio amidi android binder_ndk camera2ndk EGL GLESv1_CM GLESv2 GLESv3 icu jnigraphics log "
    "mediandk nativehelper nativewindow neuralnetworks OpenMAXAL OpenSLES sync vulkan z ";
constexpr std::string_view kAppleLibraries = "iconv info objc poll proc System z ";
constexpr std::string_view kWindowsLibraries =
    "advapi32 bcrypt combase comctl32 comdlg32 crypt32 dbghelp gdi32 gmon imm32 kernel32 "
    "kernelbase libcmt libcmtd libcpmt libcpmtd libucrt libucrtd libvcruntime libvcruntimed "
    "mingw32 mingwex mingwthrd moldname msvcprt msvcprtd msvcrt msvcrtd ntdll oldnames ole32 "
    "oleaut32 psapi rpcrt4 shell32 shlwapi ucrt ucrtbase ucrtd user32 uuid vcruntime vcruntimed "
    "version winmm winpthread winspool ws2_32 wsock32 ";

// Functions, types and macros that end as those of a generated header do.
constexpr std::string_view kCommonSymbols =
    "acc_api_info acc_create acc_event_info acc_present_or_create acc_prof_info cnd_destroy "
    "GOMP_error GOMP_PLUGIN_error mtx_destroy posix_trace_create pthread_attr_destroy "
    "pthread_barrier_destroy pthread_barrierattr_destroy pthread_cond_destroy "
    "pthread_condattr_destroy pthread_create pthread_key_create pthread_mutex_destroy "
    "pthread_mutexattr_destroy pthread_rwlock_destroy pthread_rwlockattr_destroy "
    "pthread_spin_destroy sem_destroy thrd_create timer_create tss_create ";
constexpr std::string_view kUnixSymbols =
    "aio_error argp_error argz_create auth_destroy authdes_create authdes_pk_create "
    "authnone_create authunix_create clnt_create clnt_destroy clntraw_create clnttcp_create "
    "clntudp_create clntunix_create Dl_info epoll_create gai_error malloc_info memfd_create "
    "posix_spawn_file_actions_destroy posix_spawnattr_destroy printf_size_info re_syntax_options "
    "Sg_req_info svc_run svcfd_create svcraw_create svctcp_create svcudp_create svcunix_create "
    "svcunixfd_create SYS_epoll_create SYS_io_destroy SYS_memfd_create SYS_timer_create "
    "SYS_timerfd_create timerfd_create xdr_destroy xdrmem_create xdrrec_create xdrstdio_create ";
constexpr std::string_view kAndroidSymbols = "ASharedMemory_create ";
constexpr std::string_view kAppleSymbols =
    "dispatch_block_create dispatch_data_create dispatch_get_context dispatch_group_create "
    "dispatch_io_create dispatch_queue_create dispatch_semaphore_create dispatch_set_context "
    "dispatch_source_create dispatch_workloop_create host_info host_processor_info mach_error "
    "mach_port_destroy os_activity_create os_log_create os_log_error os_log_info processor_info "
    "processor_set_create processor_set_destroy processor_set_info semaphore_create "
    "semaphore_destroy task_create task_info thread_create thread_info xpc_array_create "
    "xpc_connection_create xpc_data_create xpc_dictionary_create xpc_string_create ";

/// Each follows a library's name in its header.
constexpr std::string_view kSuffixes =
    "context cpu create destroy error info model options output_shapes reset run run_tensors "
    "status_string state_info read_state write_state cut_state reorder_state points_to_frame "
    "boxes_to_frame";

struct TakenNames {
  std::string headers;
  std::string libraries;
  std::string symbols;

  void add(std::string_view more_headers, std::string_view more_libraries,
           std::string_view more_symbols) {
    headers += more_headers;
    libraries += more_libraries;
    symbols += more_symbols;
  }
};

TakenNames names_taken_on(const Platform& platform) {
  TakenNames taken;
  taken.add(kCommonHeaders, kCommonLibraries, kCommonSymbols);
  switch (platform.format()) {
    case ObjectFormat::Coff:
      taken.add(kWindowsHeaders, kWindowsLibraries, "");
      break;
    case ObjectFormat::MachO:
      taken.add(kAppleHeaders, kAppleLibraries, kAppleSymbols);
      [[fallthrough]];
    case ObjectFormat::Elf:
      taken.add(kUnixHeaders, kUnixLibraries, kUnixSymbols);
  }
  if (platform.system == System::Android)
    taken.add(kAndroidHeaders, kAndroidLibraries, kAndroidSymbols);
  return taken;
}

bool has_word(std::string_view list, llvm::StringRef word, bool ignores_case) {
  return std::ranges::any_of(split(list, " "), [&](const std::string& each) {
    return ignores_case ? word.equals_insensitive(each) : word == each;
  });
}

}  // namespace

std::optional<std::string> clash_with_system(std::string_view name, const Platform& platform) {
  const TakenNames taken = names_taken_on(platform);
  const bool ignores_case = platform.system_facts().ignores_case;
  // Compilers have well over a hundred headers like immintrin.h, and add more each year.
  const bool is_for_intrinsics = name.ends_with("intrin") && !name.starts_with("model_");
  if (is_for_intrinsics || has_word(taken.headers, name, ignores_case))
    return fmt::format("the system's header {}.h", name);
  if (has_word(taken.libraries, name, ignores_case))
    return fmt::format("the system's library -l{}", name);
  for (const std::string& suffix : split(kSuffixes, " ")) {
    const std::string symbol = fmt::format("{}_{}", name, suffix);
    if (has_word(taken.symbols, symbol, false)) return "the system's symbol " + symbol;
  }
  return std::nullopt;
}

}  // namespace nncc
