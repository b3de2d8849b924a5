"""Lists of English words, in lower case, and the spans of days that the calendar's words name."""

from datetime import date, timedelta


def word_set(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


#: Too frequent to search for. The commonest Chinese particles are here too.
STOP_WORDS = word_set("""
    a about after again all also am an and any are as at be because been before being both but by
    can could did do does doing each for from get gets got had has have having he her here hers him
    his how i if in into is it its just me mine my no nor not of on or our ours she should so some
    such than that the their theirs them then there these they this those to too us very was we were
    what when where which while who whom whose why will with would you your yours aren't can't
    couldn't didn't doesn't don't hadn't hasn't haven't he's how's i'd i'll i'm i've isn't it'll
    it's let's she's shouldn't that's there's they'd they'll they're they've wasn't we'd we'll we're
    we've weren't what's where's who's won't wouldn't you'd you'll you're you've
""").union("的了是在我你他她它们吗呢和有这那什么")

#: Never part of a name, wherever they stand.
COMMON_WORDS = word_set("""
    a about absolutely actually after again ah all almost already also although always am an and
    another any anybody anyone anything anyway apparently are art as at awesome aw aww be because
    been before besides best both btw but by bye can change cheers come congrats cool could
    currently dad dear definitely did do does done during each either else enjoy even every
    everybody everyone everything exactly family feel few finally first food for friends from fyi
    get give glad go god going gonna good got great guess had haha happy has have he hello help her
    here hers hey hi him his hmm home honestly hope hopefully how however i if im in indeed instead
    is it its just keep last lately later let lets life like lol look looks lots love luckily made
    make many may maybe me might mine mom money more most much mum music must my nah nature neither
    never next nice no nobody none nope not note nothing now of oh ok okay on once one only oops or
    other others our ours people perhaps personally please plus probably ps really recently right
    sadly same see seems she should since so some somebody someone something sometimes soon sorry
    sounds still such super sure take tell thank thanks thankfully that the their them then there
    these they things this those though time to today together tomorrow tonight too totally true try
    two ugh um unfortunately until up us usually very wait was we well were what whatever when where
    which while who whoa why will wish with woah work would wow yay yeah yep yes yesterday yet you
    your yours yup monday tuesday wednesday thursday friday saturday sunday mondays tuesdays
    wednesdays thursdays fridays saturdays sundays january february march april june july august
    september october november december
""")

#: With a capital inside a sentence these can be names ("at Target"), but not at its start.
EVERYDAY_WORDS = word_set("""
    above accept access account across act action activity add address admin advice afternoon
    against age agenda agree air airport alarm allow along among amount animal answer app apply
    appointment area argument around arrive article ask attach audio autumn average avoid baby back
    backup bad bag bake balance ball band bank bar base basic bath bathroom battery beach beat
    beautiful bed bedroom beer begin behind being believe below beside better between beyond big
    bike bird birthday bit black block blood blue board boat body book boss bottle bottom bought box
    boy brain branch brand bread break breakfast brief bright bring broke broken brother brought
    budget bug build built bus business busy buy cache cake call calm came camera camp cancel car
    card care career carry case cash cat catch caught cause chance chapter charge chat cheap check
    cheese chicken child children chocolate choice choose church city class clean clear click client
    climate climb close clothes club coach code coffee cold colleague college color colour comment
    commit common community company compare complete computer concert config confirm connect
    consider contact content context continue control cook copy correct cost count country couple
    course cover craft crazy cream create credit crew culture current customer cut cute daily dance
    dark data database date daughter day deadline deal debug decide deep default define delay delete
    delivery demo dentist deploy describe design desk despite dessert detail diet different
    difficult dinner direct dirty discuss doc doctor document dog door double down dozen draft draw
    dream dress drink drive driver drop dry due early easy eat edit effort egg email empty end
    energy engine enough ensure enter entire error estimate evening event exam example excellent
    except exercise expect expensive experience explain explore export extra eye face fact fail
    failure fair fall false fan far fashion fast father fault favorite favourite fear feature feed
    feedback felt fever field fight figure file fill film final find fine finish fire fish fit
    fitness fix flat flight floor flower fly focus follow foot football forget forgot form format
    found free fresh friend front fruit fuel full fun funny further future game garden gas gave
    general generate gift girl glass goal golf grab green group grow growth guest guide guitar guy
    gym habit hair half hand handle hang hard hate head headache health healthy hear heard heart
    heat heavy held high hike hire history hit hobby hold holiday homework honest horse hospital hot
    hotel hour house huge human hundred hungry hurt husband ice idea ignore image imagine import
    important improve include income increase index info input insert inside install insurance
    interest internet interview into invite invoice issue item job join journey jump kept key kid
    kind kitchen knee knew know knowledge lab lack landlord language laptop large late latency laugh
    launch laundry law lead learn least leave left leg legal less lesson letter level library lift
    light limit line link list listen little live load local lock log login long lose loss lost lot
    loud lovely low luck lucky lunch machine mail main major man manage manager map market marriage
    match math meal mean meat medicine meet member memory men mental menu merge mess message met
    method middle milk million mind minor minute miss mistake mix mobile mode model modern moment
    month mood morning mother mountain move movie multiple name natural near need neighbor neighbour
    network new news night noise noon normal number nurse off offer office often oil old online onto
    open option order original out output outside over overall own pace pack package page paid pain
    paint paper parent park part partner party pass passion password past pasta patch path pay peace
    perfect performance period person personal pet phone photo piano pick picture piece pizza place
    plan plane plant play player plenty point police policy pool poor popular possible post power
    practice prefer prepare present press pressure pretty previous price print priority private
    problem process prod product profile program progress project promise proof proper proud provide
    public pull pup puppy purpose push put quality query queue quick quiet quit quite race rain
    raise ran random range rate rather reach read ready real reason receive recent recipe recommend
    record recovery red reduce regular release remember remind reminder remote remove rent repair
    repeat replace reply report request research reset rest restart restaurant result retry return
    revenue review rice ride risk road rock role room rough round route routine rule run sad safe
    safety said salad salary sale salt sample sat save saw say scale schedule school science score
    scrap screen script sea search season seat second secret security seem select self sell send
    senior sent series serious serve server service set setup several shame share shift ship shoe
    shop short show shower sick side sign silly similar simple sing single sister sit site size
    skill skin skip sky sleep slept slide slow small smart smell snack snow soccer social soft
    software sold solid son song sort sound soup source space speak special speed spend spent spoke
    sport spot spring sprint staff stage stand standard standup start state status stay step stick
    stock stomach stop storage store storm story strange street strength stress strong stuck student
    study stuff style subject success sugar suggest suit summary sunset supper support suppose
    surgery surprise sweet swim switch system table talk target task taste taught tax tea teach
    teacher team tech teeth temperature tennis term terrible test text than theme therapy think
    third thought thousand threw through throughout throw ticket tight timeout tiny tip title
    toddler token told took tool tooth top topic total touch tough tour toward towards town track
    trade traffic train travel treat tree trip trouble trust truth turn twice type typical under
    understand unit unless unlike update upgrade upload upon upstairs use user usual value various
    version vet via video view visit voice volume wake walk wall want warm wash watch water way wear
    weather web website week weekend weight weird welcome went wet whether white whole whose wide
    wife wild win wind window wine winter within without woke woman women won wonder word worker
    workout world worry worse worst worth write wrong wrote year yoga young zero
""")

#: Written with a capital, but no name by themselves.
ABBREVIATIONS = word_set("""
    dr mr mrs ms prof sgt st mt jr sr pm mon tue tues wed thu thur thurs fri feb apr aug sep sept
    oct nov dec asap omg tbh imo idk lmao faq id url
""")

#: Past forms that do not end in "ed".
IRREGULAR_PAST = word_set("""
    was were had did went gone gave given took taken came sold bought drove threw thrown left lost
    broke broken fell stole stolen sent ran kept put quit shut cut said told became done
    wrote rewrote tore hung
""")

#: First names that are everyday words too.
NAMES_AND_WORDS = word_set("""
    amber bill bob chase dawn drew faith frank grace grant iris ivy jack joy lily mark max miles
    nick pat ray rich rob rose ruby sue summer
""")

# The calendar's words, and the spans of days that they name.

Span = tuple[date, date]  # first and last day, both included


def _numbered(listing: str, start: int) -> dict[str, int]:
    """Number a list of words. Spellings of one word are joined by slashes."""
    entries = enumerate(listing.split(), start)
    return {word: number for number, spellings in entries for word in spellings.split("/")}


MONTHS = _numbered(
    """january/jan february/feb march/mar april/apr may june/jun july/jul august/aug
    september/sept/sep october/oct november/nov december/dec""",
    start=1,
)
WEEKDAYS = _numbered(
    """monday/mon tuesday/tues/tue wednesday/wed thursday/thurs/thur/thu friday/fri
    saturday/sat sunday/sun""",
    start=0,
)
# The month in which each season starts, in the northern hemisphere.
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
NUMBER_WORDS = _numbered(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""",
    start=0,
)
_TENS = _numbered("thirty forty fifty sixty seventy eighty ninety", start=3)
NUMBER_WORDS |= {word: 10 * tens for word, tens in _TENS.items()}

_DAYS_IN = {"day": 1, "night": 1, "week": 7, "weekend": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
UNITS = (*_DAYS_IN, *_MONTHS_IN)


def months(year: int, month: int, count: int = 1) -> Span:
    """`count` whole months. `month` may lie outside 1 to 12, and carries into the year."""
    return _first_day(year, month), _first_day(year, month + count) - timedelta(days=1)


def shift(day: date, count: int, unit: str) -> date:
    """The day `count` units later. A day that the month lacks becomes its last."""
    if unit in _DAYS_IN:
        return day + timedelta(days=count * _DAYS_IN[unit])
    first, last = months(day.year, day.month + count * _MONTHS_IN[unit])
    return first.replace(day=min(day.day, last.day))


def period(day: date, unit: str) -> Span:
    """The week (from Monday), its weekend, or the month, quarter or year that holds `day`."""
    monday = day - timedelta(days=day.weekday())
    match unit:
        case "week" | "fortnight":
            return monday, monday + timedelta(days=6)
        case "weekend":
            return monday + timedelta(days=5), monday + timedelta(days=6)
        case "month":
            return months(day.year, day.month)
        case "quarter":
            return months(day.year, day.month - (day.month - 1) % 3, 3)
        case "year" | "decade":
            return months(day.year, 1, 12)
    return day, day


def _first_day(year: int, month: int) -> date:
    carry, index = divmod(month - 1, 12)
    return date(year + carry, index + 1, 1)
