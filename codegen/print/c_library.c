/* The names that glibc's headers and CUDA's take. nvcc includes those in every file, and a program includes some of
 * them before standalone output or the header of `krn build`. Those that names.c reserves anyway are left out. */
#include "codegen/print/printer.h"

static const char constant_macros[] =
    "ADJ_ESTERROR ADJ_FREQUENCY ADJ_MAXERROR ADJ_MICRO ADJ_NANO ADJ_OFFSET ADJ_OFFSET_SINGLESHOT ADJ_OFFSET_SS_READ "
    "ADJ_SETOFFSET ADJ_STATUS ADJ_TAI ADJ_TICK ADJ_TIMECONST AIO_PRIO_DELTA_MAX BC_BASE_MAX BC_DIM_MAX BC_SCALE_MAX "
    "BC_STRING_MAX BIG_ENDIAN BOOL_MAX BOOL_WIDTH BUFSIZ BYTE_ORDER CHARCLASS_NAME_MAX CLOCKS_PER_SEC CLOCK_BOOTTIME "
    "CLOCK_BOOTTIME_ALARM CLOCK_MONOTONIC CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC_RAW CLOCK_PROCESS_CPUTIME_ID "
    "CLOCK_REALTIME CLOCK_REALTIME_ALARM CLOCK_REALTIME_COARSE CLOCK_TAI CLOCK_THREAD_CPUTIME_ID COLL_WEIGHTS_MAX "
    "DELAYTIMER_MAX EXIT_FAILURE EXIT_SUCCESS EXPR_NEST_MAX FD_SETSIZE FILENAME_MAX FOPEN_MAX HOST_NAME_MAX INT16_MAX "
    "INT16_MIN INT16_WIDTH INT32_MAX INT32_MIN INT32_WIDTH INT64_MAX INT64_MIN INT64_WIDTH INT8_MAX INT8_MIN "
    "INT8_WIDTH INTMAX_MAX INTMAX_MIN INTMAX_WIDTH INTPTR_MAX INTPTR_MIN INTPTR_WIDTH IOV_MAX LINE_MAX LITTLE_ENDIAN "
    "LLONG_MAX LLONG_MIN LLONG_WIDTH LOGIN_NAME_MAX L_ctermid L_cuserid L_tmpnam MATH_ERREXCEPT MATH_ERRNO MAX_CANON "
    "MAX_INPUT MB_CUR_MAX MB_LEN_MAX MOD_CLKA MOD_CLKB MOD_ESTERROR MOD_FREQUENCY MOD_MAXERROR MOD_MICRO MOD_NANO "
    "MOD_OFFSET MOD_STATUS MOD_TAI MOD_TIMECONST MQ_PRIO_MAX NAME_MAX NFDBITS NGROUPS_MAX NL_ARGMAX NL_LANGMAX "
    "NL_MSGMAX NL_NMAX NL_SETMAX NL_TEXTMAX NZERO PATH_MAX PDP_ENDIAN PIPE_BUF PTHREAD_DESTRUCTOR_ITERATIONS "
    "PTHREAD_KEYS_MAX PTHREAD_STACK_MIN PTRDIFF_MAX PTRDIFF_MIN PTRDIFF_WIDTH P_tmpdir RAND_MAX RENAME_EXCHANGE "
    "RENAME_NOREPLACE RENAME_WHITEOUT RE_DUP_MAX RTSIG_MAX SEEK_CUR SEEK_DATA SEEK_END SEEK_HOLE SEEK_SET "
    "SEM_VALUE_MAX SIG_ATOMIC_MAX SIG_ATOMIC_MIN SIG_ATOMIC_WIDTH SIZE_MAX SIZE_WIDTH SNAN SNANF SNANF128 SNANF32 "
    "SNANF32X SNANF64 SNANF64X SNANL SSIZE_MAX STA_CLK STA_CLOCKERR STA_DEL STA_FLL STA_FREQHOLD STA_INS STA_MODE "
    "STA_NANO STA_PLL STA_PPSERROR STA_PPSFREQ STA_PPSJITTER STA_PPSSIGNAL STA_PPSTIME STA_PPSWANDER STA_RONLY "
    "STA_UNSYNC TIMER_ABSTIME TIME_UTC TMP_MAX TTY_NAME_MAX UINT16_MAX UINT16_WIDTH UINT32_MAX UINT32_WIDTH "
    "UINT64_MAX UINT64_WIDTH UINT8_MAX UINT8_WIDTH UINTMAX_MAX UINTMAX_WIDTH UINTPTR_MAX UINTPTR_WIDTH ULLONG_MAX "
    "ULLONG_WIDTH WCHAR_MAX WCHAR_MIN WCHAR_WIDTH WCONTINUED WEXITED WINT_MAX WINT_MIN WINT_WIDTH WNOHANG WNOWAIT "
    "WORD_BIT WSTOPPED WUNTRACED XATTR_LIST_MAX XATTR_NAME_MAX XATTR_SIZE_MAX math_errhandling";

static const char function_macros[] =
    "FD_CLR FD_ISSET FD_SET FD_ZERO INT16_C INT32_C INT64_C INT8_C INTMAX_C UINT16_C UINT32_C UINT64_C UINT8_C "
    "UINTMAX_C WEXITSTATUS WIFCONTINUED WIFEXITED WIFSIGNALED WIFSTOPPED WSTOPSIG WTERMSIG alloca assert_perror "
    "be16toh be32toh be64toh htobe16 htobe32 htobe64 htole16 htole32 htole64 isalnum_l isalpha_l isascii isascii_l "
    "isblank_l iscntrl_l isdigit_l isgraph_l islower_l isprint_l ispunct_l isspace_l issubnormal isupper_l isxdigit_l "
    "le16toh le32toh le64toh strdupa strndupa toascii toascii_l";

/* Each of these also comes with the suffix of every floating type. */
static const char math_functions[] =
    "acos acosh asin asinh atan atan2 atanh canonicalize cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 "
    "fabs fdim floor fma fmax fmaximum fmaximum_mag fmaximum_mag_num fmaximum_num fmaxmag fmin fminimum fminimum_mag "
    "fminimum_mag_num fminimum_num fminmag fmod frexp fromfp fromfpx getpayload hypot ilogb j0 j1 jn ldexp lgamma "
    "llogb llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nextdown nextup pow "
    "remainder remquo rint round roundeven scalbln scalbn setpayload setpayloadsig sin sincos sinh sqrt strfrom strto "
    "tan tanh tgamma totalorder totalordermag trunc ufromfp ufromfpx y0 y1 yn";

/* Functions with C's linkage, variables and types. */
static const char unique_names[] =
    "CUuuid FILE MAJOR_VERSION MINOR_VERSION PATCH_LEVEL a64l abort aligned_alloc arc4random arc4random_buf "
    "arc4random_uniform asctime asctime_r asprintf atexit atof atoi atol atoll bcmp bcopy bsearch bzero calloc "
    "canonicalize_file_name clearenv clearerr clearerr_unlocked clock_adjtime clock_getcpuclockid clock_getres "
    "clock_gettime clock_nanosleep clock_settime ctermid ctime ctime_r cuserid cyl_bessel_i0 cyl_bessel_i0f "
    "cyl_bessel_i1 cyl_bessel_i1f daddl daylight ddivl dfmal difftime div dmull dprintf drand48 drand48_r drem dremf "
    "dreml dsqrtl dsubl dysize ecvt ecvt_r erand48 erand48_r exit explicit_bzero f32addf32x f32addf64 f32addf64x "
    "f32divf32x f32divf64 f32divf64x f32fmaf32x f32fmaf64 f32fmaf64x f32mulf32x f32mulf64 f32mulf64x f32sqrtf32x "
    "f32sqrtf64 f32sqrtf64x f32subf32x f32subf64 f32subf64x f32xaddf64 f32xaddf64x f32xdivf64 f32xdivf64x f32xfmaf64 "
    "f32xfmaf64x f32xmulf64 f32xmulf64x f32xsqrtf64 f32xsqrtf64x f32xsubf64 f32xsubf64x f64addf64x f64divf64x "
    "f64fmaf64x f64mulf64x f64sqrtf64x f64subf64x fadd faddl fclose fcloseall fcvt fcvt_r fd_mask fd_set fdiv fdivl "
    "fdopen feof feof_unlocked ferror ferror_unlocked fflush fflush_unlocked ffma ffmal ffs ffsl ffsll fgetc "
    "fgetc_unlocked fgetpos fgetpos64 fgets fgets_unlocked fileno fileno_unlocked finite finitef finitel flockfile "
    "fmemopen fmul fmull fopen fopen64 fopencookie fprintf fputc fputc_unlocked fputs fputs_unlocked fread "
    "fread_unlocked freopen freopen64 fscanf fseek fseeko fseeko64 fsetpos fsetpos64 fsqrt fsqrtl fsub fsubl ftell "
    "ftello ftello64 ftrylockfile funlockfile fwrite fwrite_unlocked gamma gammaf gammal gcvt getc getc_unlocked "
    "getchar getchar_unlocked getdate getdate_err getdate_r getdelim getenv getline getloadavg getpt getsubopt getw "
    "gmtime gmtime_r grantpt initstate initstate_r isalnum isalpha isblank iscntrl isctype isdigit isgraph isinfl "
    "islower isnanl isprint ispunct isspace isupper isxdigit jrand48 jrand48_r l64a lcong48 lcong48_r ldiv "
    "lgammaf32_r lgammaf32x_r lgammaf64_r lgammaf64x_r lgammaf_r lgammal_r libraryPropertyType lldiv localtime "
    "localtime_r lrand48 lrand48_r mblen mbstowcs mbtowc memccpy memcmp memfrob memmem memmove mempcpy mkdtemp "
    "mkostemp mkostemp64 mkostemps mkostemps64 mkstemp mkstemp64 mkstemps mkstemps64 mktemp mktime mrand48 mrand48_r "
    "nanosleep nexttoward nexttowardf nexttowardl nrand48 nrand48_r obstack_printf obstack_vprintf on_exit "
    "open_memstream pclose perror popen posix_memalign posix_openpt pselect ptsname ptsname_r putc putc_unlocked "
    "putchar putchar_unlocked putenv puts putw qecvt qecvt_r qfcvt qfcvt_r qgcvt qsort qsort_r quick_exit rand rand_r "
    "random random_r realloc reallocarray realpath remove rename renameat renameat2 rewind rpmatch scalb scalbf "
    "scalbl scanf secure_getenv seed48 seed48_r setbuf setbuffer setenv setlinebuf setstate setstate_r setvbuf "
    "sigabbrev_np sigdescr_np signgam significand significandf significandl snprintf sprintf srand srand48 srand48_r "
    "srandom srandom_r sscanf stpcpy stpncpy strcasecmp strcasecmp_l strcat strcmp strcoll strcoll_l strcpy strcspn "
    "strdup strerror strerror_l strerror_r strerrordesc_np strerrorname_np strfromd strfry strftime strftime_l strlen "
    "strncasecmp strncasecmp_l strncat strncmp strncpy strndup strnlen strptime strptime_l strsep strsignal strspn "
    "strtod strtod_l strtof32_l strtof32x_l strtof64_l strtof64x_l strtof_l strtok strtok_r strtol_l strtold "
    "strtold_l strtoll strtoll_l strtoq strtoul strtoul_l strtoull strtoull_l strtouq strverscmp strxfrm strxfrm_l "
    "system tempnam time timegm timelocal timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
    "timespec_get timespec_getres timezone tmpfile tmpfile64 tmpnam tmpnam_r tolower tolower_l toupper toupper_l "
    "tzname tzset u_char u_int u_long u_short ungetc unlockpt unsetenv va_list valloc vasprintf vdprintf vfprintf "
    "vfscanf vscanf vsnprintf vsprintf vsscanf wcstombs wctomb";

/* C++'s functions and the tags of structs. A function may share their names, but a type or a table may not. */
static const char shareable_names[] =
    "CUevent_st CUexternalMemory_st CUexternalSemaphore_st CUfunc_st CUgraphDeviceUpdatableNode_st CUgraphExec_st "
    "CUgraphNode_st CUgraph_st CUkern_st CUlib_st CUlogsCallbackEntry_st CUmemPoolHandle_st CUstream_st "
    "CUuserObject_st CUuuid_st at_quick_exit basename dadd dmul drand48_data dsub fpclassify index iscanonical "
    "iseqsig issignaling iszero itimerspec ll2double memchr memrchr obstack random_data rawmemchr rindex sigevent "
    "strcasestr strchr strchrnul strpbrk strrchr strstr surf1DLayeredread surf1DLayeredwrite surf1Dread surf1Dwrite "
    "surf2DLayeredread surf2DLayeredwrite surf2Dread surf2Dwrite surf3Dread surf3Dwrite surfCubemapLayeredread "
    "surfCubemapLayeredwrite surfCubemapread surfCubemapwrite syncthreads_and syncthreads_count syncthreads_or tex1D "
    "tex1DGrad tex1DLayered tex1DLayeredGrad tex1DLayeredLod tex1DLod tex1Dfetch tex2D tex2DGrad tex2DLayered "
    "tex2DLayeredGrad tex2DLayeredLod tex2DLod tex2Dgather tex3D tex3DGrad tex3DLod texCubemap texCubemapGrad "
    "texCubemapLayered texCubemapLayeredGrad texCubemapLayeredLod texCubemapLod timespec timeval timex tm ull2double";

bool c_library_has_constant(const char *name)
{
    bool may_be_one = (*name >= 'A' && *name <= 'Z' && name[1]) || text_after(name, "math_");
    return may_be_one && text_in_words(name, constant_macros);
}

bool c_library_has_macro(const char *name)
{
    return c_library_has_constant(name) || text_in_words(name, function_macros);
}

static bool is_math_function(const char *name)
{
    static const char *const suffixes[] = {"", "f", "l", "f32", "f64", "f32x", "f64x"};
    char stem[32];
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t length = text_stem_length(name, suffixes[i]);
        if (!length || length >= sizeof stem)
            continue;
        memcpy(stem, name, length);
        stem[length] = '\0';
        if (text_in_words(stem, math_functions))
            return true;
    }
    return false;
}

bool c_library_refuses_function(const char *name)
{
    return c_library_has_macro(name) || text_in_words(name, unique_names) || is_math_function(name);
}

bool c_library_declares(const char *name)
{
    return c_library_refuses_function(name) || text_in_words(name, shareable_names);
}
