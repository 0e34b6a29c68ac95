// Preloaded into a program, so that all its libraries take the processor to end at AVX2, without
// AVX-VNNI.
//
// It asks Linux to make CPUID fault, and answers in the instruction's place. ONNX Runtime has no
// setting for this.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool AllowCpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, int{allowed}) == 0; }

void Answer(int number, siginfo_t* /*info*/, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (std::memcmp(reinterpret_cast<const void*>(registers[REG_RIP]), "\x0f\xa2", 2) != 0) {
    std::signal(number, SIG_DFL);  // A real fault, which now comes again.
    return;
  }
  const unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  AllowCpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  AllowCpuid(false);
  if (leaf == 7 && subleaf == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
    c &= ~bit_AVX512VNNI;
    d &= ~(bit_AVX512FP16 | bit_AMX_TILE | bit_AMX_INT8 | bit_AMX_BF16);
  }
  if (leaf == 7 && subleaf == 1) {
    a &= ~(bit_AVXVNNI | bit_AVX512BF16);
    d &= ~(bit_AVXVNNIINT8 | bit_AVXVNNIINT16);
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) void Install() {
  struct sigaction action = {};
  action.sa_sigaction = Answer;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (AllowCpuid(false)) return;
  std::fputs("hide_avx512: this processor or kernel cannot make CPUID fault\n", stderr);
  std::_Exit(1);
}

}  // namespace
