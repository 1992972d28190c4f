/* The methods of io.numapin.Manager. Each has a row in methods.c, and is in the .varlink file. */
#pragma once

#include "daemon/api/call.h"

/* Checks the call against the interface, and runs the method with this full name. */
int method_call(const char *name, Call *call, Error *error);

int method_get_topology(Call *call, Error *error);

int method_probe(Call *call, Error *error);

int method_list_records(Call *call, Error *error);
int method_stage_records(Call *call, Error *error);
int method_import_records(Call *call, Error *error);
int method_forget_records(Call *call, Error *error);

int method_list_profiles(Call *call, Error *error);
int method_save_profile(Call *call, Error *error);
int method_import_profiles(Call *call, Error *error);
int method_forget_profiles(Call *call, Error *error);

int method_plan(Call *call, Error *error);
int method_launch(Call *call, Error *error);
int method_reserve(Call *call, Error *error);
int method_release(Call *call, Error *error);
int method_get_status(Call *call, Error *error);

int method_repin(Call *call, Error *error);
int method_unpin(Call *call, Error *error);
int method_count_migration(Call *call, Error *error);

int method_get_capacity(Call *call, Error *error);
int method_watch(Call *call, Error *error);
int method_get_metrics(Call *call, Error *error);

/* The callers of Watch. */
typedef LIST_HEAD(Watchers, Watcher) Watchers;
int watchers_subscribe(Watchers *watchers, LeaseTable *table);

int method_pause(Call *call, Error *error);
int method_resume(Call *call, Error *error);
int method_get_history(Call *call, Error *error);
