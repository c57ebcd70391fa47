# Builds the extension, and gathers the files that ship beside it.
cmake_minimum_required(VERSION 3.26)
project(rushlight LANGUAGES CXX)

option(RUSHLIGHT_WERROR "Treat compiler warnings as errors" OFF)
set(RUSHLIGHT_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")
option(RUSHLIGHT_OPENBLAS_OF_SCIPY "Take the same OpenBLAS from SciPy's wheel, to test offline" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
include_directories(csrc)
# Nothing is fused unless the source says so, and integers wrap, as users' do in PyTorch.
add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math
                    -fwrapv -fno-strict-aliasing $<$<BOOL:${RUSHLIGHT_WERROR}>:-Werror>)
# Masks combine with & and |, whether vectors or bools, and not every loop reads all of a formula.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  add_compile_options(-Wno-bitwise-conditional-parentheses -Wno-bitwise-instead-of-logical
                      -Wno-parentheses-equality -Wno-unused-const-variable)
endif()
if(RUSHLIGHT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  # Data may sit at any address, and a float that no integer holds converts as the hardware has it.
  add_compile_options(-fsanitize=${RUSHLIGHT_SANITIZE} -fno-sanitize=alignment
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RUSHLIGHT_SANITIZE})
endif()

# The generator decides which files there are, so it runs at configure time. It rewrites only the
# files that change.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB generator_inputs CONFIGURE_DEPENDS codegen/*.py src/rushlight/_formulas/*.py
     src/rushlight/_ops/*/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})
execute_process(COMMAND ${Python_EXECUTABLE} -B -m codegen ${generated}
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS csrc/cpu/simd/*.cpp)
file(GLOB formula_sources ${generated}/*.cpp)
file(GLOB simd_formula_sources ${generated}/simd/*.cpp)
# Casts are plain loops, left to the compiler's vectoriser.
set_source_files_properties(csrc/cpu/simd/transfer.cpp PROPERTIES COMPILE_OPTIONS -O3)

python_add_library(_core MODULE WITH_SOABI ${sources} ${formula_sources} ${simd_formula_sources})
# A small call passes through many of these files, so they are optimised as one. The kernels are not:
# the linker must keep the instruction sets apart.
file(GLOB call_path csrc/dispatch/*.cpp csrc/tensor/*.cpp csrc/autograd/*.cpp csrc/python/*.cpp)
file(GLOB fused_sources csrc/cpu/fused*.cpp csrc/cpu/simd/chains.cpp)
set_source_files_properties(${call_path} ${fused_sources} PROPERTIES INCLUDE_DIRECTORIES ${generated})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT RUSHLIGHT_SANITIZE)
  set_source_files_properties(${call_path} PROPERTIES COMPILE_OPTIONS "-flto;-fno-plt")
  target_link_options(_core PRIVATE -flto=auto)
endif()
target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The linker keeps the first copy of an inline function that it meets, so each instruction set must
# come after those that more processors can run.
function(add_instruction_set name)
  add_library(${name} OBJECT ${simd_sources} ${simd_formula_sources})
  target_compile_definitions(${name} PRIVATE RL_ISA=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE $<TARGET_OBJECTS:${name}>)
  add_dependencies(_core ${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi2)
  add_instruction_set(avx2 ${avx2_flags})
  if(RUSHLIGHT_SANITIZE)  # a slow build, which runs only here
    file(STRINGS /proc/cpuinfo runs_avx512 REGEX avx512vl LIMIT_COUNT 1)
  endif()
  if(runs_avx512 OR NOT RUSHLIGHT_SANITIZE)
    add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  endif()
endif()

install(TARGETS _core LIBRARY DESTINATION rushlight)

# Where the files that stand beside the extension are gathered.
set(bundled ${CMAKE_CURRENT_BINARY_DIR})
if(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(bundled ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()

# LAPACK is the OpenBLAS of scipy-openblas32. It is copied beside the extension with its licences,
# so that only the build needs that package.
if(RUSHLIGHT_OPENBLAS_OF_SCIPY)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import scipy; print(scipy.__path__[0], end='')"
                  OUTPUT_VARIABLE scipy COMMAND_ERROR_IS_FATAL ANY)
  file(COPY ${scipy}.libs/ DESTINATION ${bundled}/_openblas/lib)
  file(GLOB library ${bundled}/_openblas/lib/libscipy_openblas-*)
  file(RENAME ${library} ${bundled}/_openblas/lib/libscipy_openblas.so)
else()
  execute_process(COMMAND ${Python_EXECUTABLE} -c [[
from importlib.metadata import files
listed = files("scipy-openblas32")
print(next(file for file in listed if file.name == "__init__.py").locate().parent, end=";")
print(*[file.locate() for file in listed if file.name.startswith("LICENSE")], sep=";", end="")
]] OUTPUT_VARIABLE openblas_licences COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT openblas_licences openblas)
  file(GLOB openblas_libraries ${openblas}/lib/*.so* ${openblas}/lib/*.dylib)
  file(GLOB openblas_macos_runtime ${openblas}/.dylibs)
  file(COPY ${openblas_libraries} DESTINATION ${bundled}/_openblas/lib)
  file(COPY ${openblas_licences} ${openblas_macos_runtime} DESTINATION ${bundled}/_openblas)
endif()

# GPU kernels are compiled where they run, from these headers among others.
foreach(header base/complex.h base/convert.h base/narrow_float.h cpu/math/complex.h
               cpu/math/rejection.h cpu/math/vocabulary.h)
  configure_file(csrc/${header} ${bundled}/_include/${header} COPYONLY)
endforeach()

install(DIRECTORY ${bundled}/_openblas ${bundled}/_include DESTINATION rushlight
        USE_SOURCE_PERMISSIONS)
