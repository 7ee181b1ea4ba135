#include "templates.h"

void fire_from_other_file()
{
    fire_inline(2);
    fire_template(3);
}
