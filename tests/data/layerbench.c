/* The native tool of docs/extending.md. Its model has a layer's name and size on each line. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
  FILE *model = argc == 4 ? fopen(argv[1], "r") : NULL;
  if (!model) return 2;
  char name[64];
  long size, batch = atol(argv[3]);
  for (int layer = 0; fscanf(model, "%63s %ld", name, &size) == 2; layer++) {
    printf("%s\"%s\": [", layer ? ", " : "{", name);
    for (int run = 0; run < atoi(argv[2]); run++) {
      double start = microseconds();
      for (volatile long step = 0; step < size * batch; step++) {}
      printf("%s%f", run ? ", " : "", microseconds() - start);
    }
    printf("]");
  }
  puts("}");
}
