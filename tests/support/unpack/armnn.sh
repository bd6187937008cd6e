#!/bin/sh
# Arm NN's ExecuteNetwork, built from Debian 13's source against Debian 13's libraries.
. "$(dirname "$0")/common.sh"
releases trixie
empty_system "$(dpkg --print-architecture)"
apt update
unpack root libarmnn-dev libarmnntfliteparser-dev libarmnn-cpuref-backend33
source_of armnn "$work/src"
libraries=$tools/root/usr/lib/$(gcc -print-multiarch)
cd "$work/src"
includes=$(printf -- '-I%s ' include tests src/armnn src/armnnUtils src/backends third-party \
    third-party/fmt/include profiling profiling/common/include profiling/client/include)
# shellcheck disable=SC2086
printf '%s\n' tests/ExecuteNetwork/ExecuteNetwork*.cpp tests/ExecuteNetwork/ArmNNExecutor.cpp \
    tests/ExecuteNetwork/FileComparisonExecutor.cpp tests/NetworkExecutionUtils/NetworkExecutionUtils.cpp |
    xargs -P 2 -n 1 g++ -std=c++17 -w -c -DARMNN_TF_LITE_PARSER -DFMT_HEADER_ONLY $includes
g++ ./*.o -o "$tools/ExecuteNetwork" -pthread -L"$libraries" -larmnn -larmnnTfLiteParser \
    -Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"$libraries" \
    -Wl,--dynamic-linker,"$(ls "$libraries"/ld-linux*)"
