/* What the manifest has declared under which name, and the reading of attribute values. After a
 * failure, which the document keeps, these return harmless values. */
#ifndef TL_MANIFEST_SCOPE_H
#define TL_MANIFEST_SCOPE_H

#include "base/intern.h"
#include "manifest/document.h"
#include "manifest/manifest.h"

struct tl_declaration {
    const struct tl_element *element;
    uint64_t number;  /* a value, a mask, or a count of fields */
    const void *data; /* a struct tapline_map, or the fields of a template or an event */
};

struct tl_scope {
    struct tl_document document;
    enum tl_manifest_style style;
    const struct tl_element *resources; /* the string table in use, or NULL */
    const struct tl_element *provider;  /* the one being read */
    struct tl_intern keys;
    struct tl_bytes declarations; /* struct tl_declaration, numbered like the keys */
    struct tl_bytes key;
};

void tl_scope_free(struct tl_scope *scope);

/* Declares a name within the element's parent. A second one of that kind and name fails. */
void tl_scope_declare(struct tl_scope *scope, const char *kind, const char *name,
                      struct tl_declaration declaration);

/* The result has no `element` if `owner` declares no such thing. */
struct tl_declaration tl_scope_find(struct tl_scope *scope, const struct tl_element *owner,
                                    const char *kind, const char *name);

/* Finds what `user` refers to in the current provider, or fails. */
struct tl_declaration tl_scope_need(struct tl_scope *scope, const struct tl_element *user,
                                    const char *kind, const char *name);

const char *tl_scope_required(struct tl_scope *scope, const struct tl_element *element,
                              const char *attribute);

/* A required number, in decimal or after 0x. */
uint64_t tl_scope_number(struct tl_scope *scope, const struct tl_element *element,
                         const char *attribute, uint64_t most);

/* The element's message, taken from the string table if it refers to that, or NULL. */
const char *tl_scope_message(struct tl_scope *scope, const struct tl_element *element);

#endif
