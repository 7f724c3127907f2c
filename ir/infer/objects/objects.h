/* Lists and structs, which can change. Each is a tuple of values with an *identity*: a number that tells it from all
 * others when the kernel runs, and its *origins*, the places that may have made it. A change gives new items to every
 * variable that holds the object, so it lives in registers, and names share it as they do in Python. */
#ifndef KRN_IR_INFER_OBJECTS_OBJECTS_H
#define KRN_IR_INFER_OBJECTS_OBJECTS_H

#include "ir/infer/inference.h"

enum { LONGEST_LIST = 256 };

struct origins {
    bool is_many; /* one of them stands for all that a loop has made */
    int count;
    int *births;        /* in order */
    bool may_be_absent; /* on some path its holder is None or unassigned, and has the identity 0 */
    /* The same kind of set, of numbers for the statement that made it and its form then. Unlike births, these are the
     * same in each round of a loop, so they still tell a loop's objects apart. NULL in such a set. */
    const struct origins *sites;
};

/* ---- identity.c ---- */

/* A new object with the tuple's items. */
struct value *object_make(struct inference *inference, const struct value *tuple);
struct value *list_make(struct inference *inference, int count, struct value *const *items);

/* A tuple with an identity that no object has, to meet one with. An object stays. */
struct value *object_stand_in(struct inference *inference, struct value *tuple);

/* What stands for the value on a path that has none: the same, but that its objects are none of the real ones. */
struct value *value_absent(struct inference *inference, struct value *value);

/* The same items with no identity, at every depth. */
struct value *value_plain(struct inference *inference, struct value *value);

/* The other way: each list and struct in it becomes a new object. */
struct value *value_as_objects(struct inference *inference, struct value *value);

const struct origins *origins_join(struct inference *inference, const struct origins *one, const struct origins *other);
bool origins_equal(const struct origins *one, const struct origins *other);

/* At a loop's head, all that the loop has made count as one origin. */
const struct origins *origins_at_head(struct inference *inference, const struct origins *origins, int since);

/* For a recursive function, whose body serves all its calls: the same objects, with `birth` as their one origin. */
struct value *objects_from(struct inference *inference, struct value *value, int birth);

/* The way back, for the result of one call. That origin becomes those of its arguments, and any later one a new one. */
struct value *objects_come_back(struct inference *inference, struct value *result, int birth, struct value *arguments);

/* Gives the object the tuple's items, under every name. */
void object_change(struct inference *inference, const struct value *object, const struct value *tuple,
                   struct position position);

/* A value that was read earlier, with its objects as the variables have them now, or as `source` has them. */
struct value *value_refresh(struct inference *inference, struct value *value);
struct value *value_refresh_from(struct inference *inference, struct value *value, const struct value *source);

/* A call keeps the objects that it was passed in a variable of its own, so that its caller can learn their last state.
 */
void objects_enter_call(struct inference *inference, int count, struct value *const *values);

/* Merges the results of the current activation. `*changed` becomes a tuple of the objects that it has changed. */
struct value *objects_leave_call(struct inference *inference, const char *name, struct value **changed);

/* Makes those changes in the caller. */
void objects_adopt(struct inference *inference, const struct value *changed, struct position position);

/* ---- record_classes.c ---- */

/* That of a struct or a record, or NULL. */
const struct class_object *value_class(struct inference *inference, const struct value *value);

/* The class that the record came with or is declared to have, or NULL. `declared` may be NULL, here and below. */
const struct class_object *record_named_class(struct inference *inference, const struct record *record,
                                              const struct class_object *declared);

/* A class with just the record's fields: the named one, else the one that fits, else a stand-in. */
const struct class_object *record_class(struct inference *inference, const struct record *record,
                                        const struct class_object *declared);

/* The same for an array's element, and for a struct that is passed by value, whose fields may have any types. */
const struct class_object *element_class(struct inference *inference, struct declared_type type);
const struct class_object *struct_class(struct inference *inference, const struct record *record,
                                        const struct class_object *declared);

/* The same layout, with the class's methods. With no class, the record itself. */
const struct record *record_with_class(struct arena *arena, const struct record *record,
                                       const struct class_object *class);

/* A stand-in's only choice, or else the class. */
const struct class_object *class_itself(const struct class_object *class);

/* Whether it derives from the ancestor, whichever of its choices it is. */
bool class_is_a(const struct class_object *class, const struct class_object *ancestor);

/* An unnamed struct, as one of the class. NULL if it lacks a field. */
struct value *struct_adopt(struct inference *inference, const struct class_object *class, struct value *given);

/* Where paths meet: the first, with a class that stands for both. NULL for structs that cannot meet. */
struct declared_type elements_join(struct inference *inference, struct declared_type one, struct declared_type other);
struct value *structs_join(struct inference *inference, const struct value *one, const struct value *other);

/* The class in which to look for a member of `*owner`, or NULL if there is none. The owner learns what that shows of
 * its class, or becomes value_error if its choices differ in the member. */
const struct class_object *class_with_member(struct inference *inference, const struct class_object *class,
                                             struct value **owner, const char *name, struct position position);

/* Fails, since `what` would need one of a stand-in's several choices. */
struct value *class_refuse_choice(struct inference *inference, const struct class_object *class, const char *what,
                                  struct position position);

/* Whether the two may be one object, for all that their classes say. */
bool classes_may_agree(const struct value *one, const struct value *other);

/* ---- structs.c ---- */

/* Why the record cannot serve as the class, or NULL. */
const char *record_misfit(struct inference *inference, const struct record *record, const struct class_object *class);

/* A field's declared type, or one with no element. */
struct declared_type field_type(const struct class_object *class, int field);

/* Converts a value for a field. NULL if it does not suit the field's type. */
struct value *field_conform(struct inference *inference, const struct class_object *class, int field,
                            struct value *value);

/* A struct of the class, from a tuple or a struct with as many items. NULL if it does not suit. */
struct value *struct_conform(struct inference *inference, const struct class_object *class, struct value *given);

/* A struct or a record as a new struct that shares nothing with it. */
struct value *struct_copy(struct inference *inference, struct value *value, struct position position);

/* What a field holds before a constructor has assigned it. */
struct value *value_unset(struct inference *inference);

static inline bool value_is_unset(const struct value *value)
{
    return value_is_static(value, OBJECT_UNBOUND);
}

/* ---- methods.c ---- */

/* What the class has by that name, bound to the owner where it is a method. NULL if it has nothing. */
struct value *class_member(struct inference *inference, const struct class_object *class, struct value *owner,
                           const struct node *node);

/* A method such as __call__, bound to its owner. NULL if it has none. */
struct value *find_special(struct inference *inference, struct value *owner, const char *name);

/* Calls a method such as __len__ of the first value. NULL if it has none. */
struct value *call_special(struct inference *inference, const char *name, int count, struct value *const *values,
                           struct position position);

/* An operator that one of the operands' classes defines, or NULL. `is_in_place` tries __iadd__ and its kin first. */
struct value *call_class_operator(struct inference *inference, enum python_operator op, int count,
                                  struct value *const *operands, bool is_in_place, struct position position);

/* ---- comprehension.c ---- */

struct value *infer_comprehension(struct inference *inference, const struct node *node);

/* sum(x for x in ...) and its kin, over any number of items. NULL for any other call. */
struct value *infer_folded_comprehension(struct inference *inference, const struct value *callee,
                                         const struct node *call);

/* ---- builtin_lists.c ---- */

#define LIST_METHODS "append extend insert pop clear reverse sort copy"

struct value *list_extend(struct inference *inference, struct value *list, struct value *more,
                          struct position position);

#endif
