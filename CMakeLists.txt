cmake_minimum_required(VERSION 3.24)
project(rushlight LANGUAGES CXX)

option(RUSHLIGHT_WERROR "Treat warnings as errors" OFF)
option(RUSHLIGHT_CHECKED "Assert the rule about the GIL, and keep no free lists" OFF)
option(RUSHLIGHT_IN_PLACE "Put the extension in src/rushlight, for development" OFF)
set(RUSHLIGHT_SANITIZERS "" CACHE STRING "The value of -fsanitize; makes a checked build")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(RUSHLIGHT_SANITIZERS)
  set(RUSHLIGHT_CHECKED ON)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
  # The run-time library is preloaded into Python, so nothing is linked. vptr and function would
  # need a C++ one as well. ASan finds what null and object-size do, and they double the build time.
  add_compile_options(-fsanitize=${RUSHLIGHT_SANITIZERS} -fno-sanitize-recover=all
    -fno-sanitize=vptr,null,object-size $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endif()

# Generated sources: a header, bindings and kernels for each family of declarations.
set(generated ${CMAKE_BINARY_DIR}/generated)
file(GLOB generator_inputs CONFIGURE_DEPENDS
  codegen/*.py src/rushlight/_ops/*.py src/rushlight/_ops/*/*.py)
file(GLOB families CONFIGURE_DEPENDS src/rushlight/_ops/*/[a-z]*.py)
foreach(path ${families})
  get_filename_component(family ${path} NAME_WE)
  list(APPEND generated_headers ${generated}/ops/${family}.h)
  list(APPEND generated_bindings ${generated}/bindings/${family}.cpp)
  list(APPEND generated_kernels ${generated}/kernels/${family}.cpp)
endforeach()
add_custom_command(
  OUTPUT ${generated}/stamp
  BYPRODUCTS ${generated_headers} ${generated_bindings} ${generated_kernels}
  COMMAND Python::Interpreter -B -m codegen ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS ${generator_inputs}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  COMMENT "Generating sources from the declarations")
add_custom_target(generate DEPENDS ${generated}/stamp)

set(package ${CMAKE_SOURCE_DIR}/src/rushlight)
set(stubs $<IF:$<BOOL:${RUSHLIGHT_IN_PLACE}>,${package},${CMAKE_BINARY_DIR}/stubs>)
set(stub_files ${stubs}/__init__.pyi ${stubs}/_C.pyi ${stubs}/return_types.pyi)
file(GLOB_RECURSE stub_inputs CONFIGURE_DEPENDS codegen/*.py codegen/*.pyi src/rushlight/*.py)
add_custom_command(
  OUTPUT ${stub_files}
  COMMAND Python::Interpreter -B -m codegen.stubs ${stubs}
  DEPENDS ${stub_inputs}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  COMMENT "Generating type stubs")
add_custom_target(stubs ALL DEPENDS ${stub_files})

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE csrc ${CMAKE_BINARY_DIR})
target_link_libraries(settings INTERFACE Python::Module)
# Integers wrap, memory is reinterpreted freely, and only an explicit multiply_add is fused.
target_compile_options(settings INTERFACE
  -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math
  -fno-semantic-interposition -fno-plt
  -Wall -Wextra -Wno-missing-field-initializers -Wno-invalid-offsetof -Wno-psabi
  $<$<BOOL:${RUSHLIGHT_WERROR}>:-Werror>)
target_compile_definitions(settings INTERFACE $<$<BOOL:${RUSHLIGHT_CHECKED}>:RUSHLIGHT_CHECKED>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  csrc/core/*.cpp csrc/simd/*.cpp csrc/ops/*.cpp csrc/autograd/*.cpp csrc/transforms/*.cpp
  csrc/compile/*.cpp csrc/python/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS csrc/kernels/*.cpp)

Python_add_library(_C MODULE WITH_SOABI ${sources} ${generated_bindings})
add_dependencies(_C generate)
find_package(Threads REQUIRED)
target_link_libraries(_C PRIVATE settings Threads::Threads)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Symbols are exported for users' extensions, but the core's own calls need no indirection.
  target_link_options(_C PRIVATE LINKER:-Bsymbolic)
  # See csrc/core/daemon_threads.cpp.
  target_link_options(_C PRIVATE LINKER:--wrap=__gxx_personality_v0)
endif()
if(RUSHLIGHT_SANITIZERS MATCHES address)
  # Coverage guides the fuzzers. The kernels parse nothing, and would only be slower.
  target_compile_options(_C PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
endif()

# Clang 14 does not see that templates read the functors' constants.
set_source_files_properties(${generated_kernels} PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-unused-const-variable>)

# Only the kernels that measure faster with AVX-512 are built for it: each costs time and size.
# Their headers say RL_WIDE_KERNEL. A family of declarations asks with WIDE_KERNELS.
set(wide_kernels
  attention
  cells
  chains
  distances
  dot_products
  fourier
  gemm
  general_eigenvalues
  half_casts
  large_products
  losses
  matrix_exponential
  normalize
  panels
  plane_convolutions
  pooling
  singular_values
  softmax
  symmetric_eigenvalues
  thin_products
  winograd
)
list(TRANSFORM wide_kernels REPLACE ".+" "csrc/kernels/\\0.cpp")

# The baseline is linked first, so that its copy of a shared inline function is the one kept.
function(add_instruction_set name files)
  add_library(kernels_${name} OBJECT ${files} ${generated_kernels})
  add_dependencies(kernels_${name} generate)
  target_link_libraries(kernels_${name} PRIVATE settings)
  target_compile_definitions(kernels_${name} PRIVATE RL_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_link_libraries(_C PRIVATE kernels_${name})
endfunction()
add_instruction_set(baseline "${kernels}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 "${kernels}" -mavx2 -mfma -mf16c)
  # GCC 12 takes the undefined operands in its own intrinsics for mistakes.
  add_instruction_set(avx512 "${wide_kernels}" -mfma -mf16c -mavx512f -mavx512dq -mavx512bw
    -mavx512vl -mprefer-vector-width=512
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
endif()

# One include directory for users' C++: the folders of csrc, the generated headers, and the names
# that users include.
file(GLOB header_paths csrc/* csrc/api/rushlight csrc/api/torch csrc/api/ATen)
list(APPEND header_paths ${generated})
if(RUSHLIGHT_IN_PLACE)
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/include)
  foreach(path ${header_paths})
    get_filename_component(name ${path} NAME)
    file(CREATE_LINK ${path} ${package}/include/${name} SYMBOLIC)
  endforeach()
endif()
install(DIRECTORY ${header_paths} DESTINATION rushlight/include FILES_MATCHING PATTERN "*.h")
install(TARGETS _C LIBRARY DESTINATION rushlight)
install(FILES ${stub_files} DESTINATION rushlight)
install(FILES src/rushlight_alias.pth DESTINATION .)
