// Errors and options in the C API. A function that can fail returns null on success, and otherwise
// an error that the caller frees. No C++ exception leaves the library.
//
// Options are a null-terminated list of "NAME=VALUE" strings, or null for none.
#ifndef MEMFIT_C_ERROR_H_
#define MEMFIT_C_ERROR_H_

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memfit_error memfit_error;

typedef enum memfit_code {
  MEMFIT_OK = 0,             // The code of a null error, whose message is empty.
  MEMFIT_FAILED = 1,         // Any failure that is not listed below.
  MEMFIT_INVALID = 2,        // A malformed argument, graph or tensor.
  MEMFIT_NOT_FOUND = 3,      // No such file.
  MEMFIT_UNSUPPORTED = 4,    // An operator or a type that memfit does not have.
  MEMFIT_NO_FIT = 5,         // No plan was found within the budget or a space's capacity.
  MEMFIT_OUT_OF_MEMORY = 6,  // An allocation failed.
} memfit_code;

memfit_code memfit_error_code(const memfit_error* error);

// The message says where the error is, its cause and the numbers involved. It lives as long as the
// error.
const char* memfit_error_message(const memfit_error* error);

// Like every other _free function, this accepts null.
void memfit_error_free(memfit_error* error);

#ifdef __cplusplus
}
#endif

#endif  // MEMFIT_C_ERROR_H_
