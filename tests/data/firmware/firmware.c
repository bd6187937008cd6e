// Firmware for QEMU's mps2-an386, a Cortex-M4. It runs a loop for each op of a model, and
// prints the ticks as TFLite Micro's MicroProfiler::LogCsv() does.
//
// OPS lists the ops as {"TAG", steps}. FAULT picks a way to go wrong, and RUNS ends it early.
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART 0x40004000
#define TIMER 0x40000000

enum { NONE, SILENT, RESET_LOOP, HARD_FAULT, NO_CLOCK, JITTER };
#ifndef FAULT
#define FAULT NONE
#endif
#ifndef RUNS
#define RUNS -1u
#endif

static const struct { const char *tag; uint32_t steps; } ops[] = {OPS};
#define COUNT (sizeof ops / sizeof *ops)

static void print(const char *text) {
  for (; *text; ++text) {
    while (REGISTER(UART + 4) & 1) {}
    REGISTER(UART) = *text;
  }
}

static void print_number(uint32_t number) {
  if (number > 9) print_number(number / 10);
  print((char[]){'0' + number % 10, 0});
}

static uint32_t ticks(void) { return FAULT == NO_CLOCK ? 0 : ~REGISTER(TIMER + 4); }

static void sleep_for_ever(void) {
  for (;;) __asm__("wfi");
}

static void hard_fault(void) {
  print("HardFault\r\n");
  sleep_for_ever();
}

void start(void) {
  REGISTER(UART + 16) = 16;
  REGISTER(UART + 8) = 1;
  REGISTER(TIMER + 8) = REGISTER(TIMER + 4) = ~0u;
  REGISTER(TIMER) = 1;
  if (FAULT == SILENT) sleep_for_ever();
  print("booted\r\n");
  for (uint32_t run = 0; run < RUNS; ++run) {
    uint32_t took[COUNT];
    for (uint32_t op = 0; op < COUNT; ++op) {
      uint32_t steps = ops[op].steps + (FAULT == JITTER) * (run * 7919 % 2000), begun = ticks();
      for (volatile uint32_t step = 0; step < steps; ++step) {}
      took[op] = ticks() - begun;
    }
    if (FAULT == HARD_FAULT) __builtin_trap();
    if (FAULT == RESET_LOOP) {
      REGISTER(0xE000ED0C) = 0x05FA0004;
      sleep_for_ever();
    }
    print("\"Event\",\"Tag\",\"Ticks\"\r\n");
    for (uint32_t op = 0; op < COUNT; ++op) {
      print_number(op);
      print(",");
      print(ops[op].tag);
      print(",");
      print_number(took[op]);
      print("\r\n");
    }
  }
  sleep_for_ever();
}

// The stack's top, then reset, NMI and the faults.
__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    (void *)0x20010000, start, hard_fault, hard_fault, hard_fault, hard_fault, hard_fault};
