#include "Error.h"

TileweldErrorKind tileweldErrorGetKind(const TileweldError *error) {
  return error->kind;
}

const char *tileweldErrorGetMessage(const TileweldError *error) {
  return error->message.c_str();
}

void tileweldErrorDestroy(TileweldError *error) { delete error; }
